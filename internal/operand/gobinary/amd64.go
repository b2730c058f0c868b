package gobinary

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

// amd64 matches bytes, and decodes only around a match. To decode all of a large program takes seconds.
type amd64 struct{}

const (
	opLEA   = 0x8d
	opLoad  = 0x8b
	opStore = 0x89
	padding = 0xcc
	// nearby is how many bytes from a string's address its length may be loaded.
	nearby = 64
)

func (amd64) scan(code section, function func(), found func(instruction) bool) {
	b := code.bytes
	for i := 2; i+5 <= len(b); i++ {
		prefix, op, operand := b[i-2], b[i-1], b[i]
		if operand&0xc7 == 0x05 { // relative to the next instruction
			isWide := prefix&0xf8 == 0x48 && (op == opLEA || op == opLoad || op == opStore)
			isMOVUPS := prefix == 0x0f && op == 0x10
			at := code.start + uint64(i)
			target := at + 5 + uint64(int32(le.Uint32(b[i+1:])))
			if (isWide || isMOVUPS) && !found(instruction{at - 2, target, op != opLEA}) {
				return
			}
			continue
		}
		// A function starts with a check of the stack's limit, at 16(R14), or comes after padding.
		checksStack := op == 0x3b && operand == 0x66 && prefix&0xfb == 0x49 && b[i+1] == 0x10
		if checksStack || op == padding && prefix == padding && (code.start+uint64(i))%16 == 0 {
			function()
		}
	}
}

func (amd64) hasConstant(code []byte, offset int, n uint64) bool {
	var constant [4]byte
	le.PutUint32(constant[:], uint32(n))
	return bytes.Contains(code[max(0, offset-nearby):min(len(code), offset+nearby)], constant[:])
}

func (amd64) nextConstant(code []byte, offset int) uint64 {
	for range 3 { // the address, perhaps its store, and the length
		inst, err := x86asm.Decode(code[offset:], 64)
		if err != nil || inst.Op != x86asm.LEA && inst.Op != x86asm.MOV {
			return 0
		}
		if n, ok := inst.Args[1].(x86asm.Imm); ok {
			return uint64(n)
		}
		offset += inst.Len
	}
	return 0
}
