package gobinary

import "golang.org/x/arch/arm64/arm64asm"

// arm64 matches bits, and decodes only the instructions that load a number.
type arm64 struct{}

const (
	instructionSize = 4
	// loadStackLimit is MOVD 16(g), R16, with which a function starts.
	loadStackLimit = 0xf9400b90
)

func (arm64) scan(code section, function func(), found func(instruction) bool) {
	for i := 0; i+2*instructionSize <= len(code.bytes); i += instructionSize {
		switch first := le.Uint32(code.bytes[i:]); {
		case first == loadStackLimit || first == 0: // zero is padding
			function()
		case first&0x1f000000 == 0x10000000: // ADR or ADRP
			if !found(address(code.start+uint64(i), first, le.Uint32(code.bytes[i+instructionSize:]))) {
				return
			}
		}
	}
}

// address joins the two halves of an address: an ADRP, and the instruction that uses its register.
// A linker may put an ADR in place of the first, or of both.
func address(at uint64, first, second uint32) instruction {
	offset := uint64(int32(first<<8)>>13<<2 | int32(first>>29&3))
	i := instruction{at: at, target: at + offset}
	if isPage := first>>31 == 1; isPage {
		i.target = at&^0xfff + offset<<12
	}
	low := uint64(second >> 10 & 0xfff)
	switch {
	case second>>5&31 != first&31:
	case second&0xffc00000 == 0x91000000: // ADD
		i.target += low
		return i
	case second&0xff800000 == 0xf9000000: // LDR or STR of a word
		i.target += low * wordSize
		i.accesses = true
	}
	// A page alone points at nothing, and must not cut the string that lies there.
	i.accesses = i.accesses || first>>31 == 1
	return i
}

func (arm64) hasConstant(code []byte, offset int, n uint64) bool {
	for distance := instructionSize; distance <= nearby; distance += instructionSize {
		// Only the low half of a larger number is seen.
		if constantAt(code, offset+distance) == n&0xffff || constantAt(code, offset-distance) == n&0xffff {
			return true
		}
	}
	return false
}

func (arm64) nextConstant(code []byte, offset int) uint64 {
	if n := constantAt(code, offset+2*instructionSize); n != 0 {
		return n
	}
	return constantAt(code, offset+3*instructionSize) // after the address is stored
}

// constantAt returns the number that the instruction at an offset loads, or 0.
func constantAt(code []byte, offset int) uint64 {
	if offset < 0 || offset+instructionSize > len(code) {
		return 0
	}
	bits := le.Uint32(code[offset:])
	if bits&0x7fe00000 == 0x52800000 { // MOVZ
		return uint64(bits >> 5 & 0xffff)
	}
	if bits&0x7f8003e0 != 0x320003e0 { // ORR with the zero register, whose number is a pattern of bits
		return 0
	}
	inst, _ := arm64asm.Decode(code[offset:]) // an invalid one has no arguments
	for _, arg := range inst.Args {
		if n, ok := arg.(arm64asm.Imm64); ok {
			return n.Imm
		}
	}
	return 0
}
