// Package gobinary reads the strings and the embedded files of a compiled Go program. It runs nothing.
//
// Go stores all string constants end to end, with no separator. So a string is found by what points to it:
// an instruction, or a string header in the program's data. This needs no symbols and no debug information.
package gobinary

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Limits on one program.
const (
	// MaxSize bounds the code and data that are held in memory.
	MaxSize = 512 << 20
	// maxPointers bounds the instructions and headers that point into the data, and the literals that they yield.
	maxPointers = 4_000_000
	// maxLiteral is above the length of any image reference.
	maxLiteral = 400
	maxList    = 256
)

var (
	// ErrUnsupported is the error for a file that is not a Go program for amd64 or arm64, in ELF format.
	ErrUnsupported = errors.New("it is not a Go program for amd64 or arm64")
	// ErrTooLarge is the error for a program that is past a limit.
	ErrTooLarge = fmt.Errorf("the program is past the limit of %d MiB or %d pointers", MaxSize>>20, maxPointers)
)

// Data is the [Literal.Function] of a literal that a variable, a table or a struct's tag holds.
const Data = 0

// Literal is one use of a string that is a single word of printable ASCII.
type Literal struct {
	Text string
	// Function numbers the function that uses it, or is [Data].
	Function int
	// At is the address of the instruction or of the header. The items of a slice share that of the slice's use.
	At uint64
}

// File is a file of an embed.FS or, with no name, a string that is JSON, is gzipped,
// has several lines, or has several words and may hold a reference.
type File struct {
	Name string
	// Data may overlap with that of other files.
	Data []byte
}

// Program is what a binary holds.
type Program struct {
	// Literals are in order of address within each function.
	Literals []Literal
	Files    []File
}

// Read reads an executable, which may be stripped, position-independent or linked with C code.
func Read(r io.ReaderAt) (*Program, error) {
	file, err := openELF(r)
	if err != nil {
		return nil, err
	}
	m, err := load(file, r)
	if err != nil {
		return nil, err
	}
	p := &reader{memory: m, machine: machines[file.Machine], words: map[span]string{}, filed: map[uint64]bool{}}
	if err := p.findPointers(); err != nil {
		return nil, err
	}
	for _, at := range p.headers {
		p.addEmbedded(at)
	}
	for _, at := range p.headers {
		p.add(p.header(at), Data, at)
	}
	p.addTagDefaults()
	for _, use := range p.uses {
		p.addUse(use)
		if len(p.Literals) > maxPointers {
			return nil, ErrTooLarge
		}
	}
	return &Program{p.Literals, p.Files}, nil
}

// IsSupported reports whether a file is of the kind that [Read] takes.
func IsSupported(r io.ReaderAt) bool {
	_, err := openELF(r)
	return err == nil
}

func openELF(r io.ReaderAt) (file *elf.File, err error) {
	defer func() {
		if recover() != nil { // debug/elf says that it may panic on malformed input
			err = ErrUnsupported
		}
	}()
	file, err = elf.NewFile(r)
	if err != nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB || machines[file.Machine] == nil {
		return nil, ErrUnsupported
	}
	if file.Section(".go.buildinfo") == nil && file.Section(".gopclntab") == nil {
		return nil, ErrUnsupported
	}
	return file, nil
}

// A machine knows one instruction set.
type machine interface {
	// scan reports the start of each function, and each instruction that names an address. It stops if found says so.
	scan(code section, function func(), found func(instruction) bool)
	// hasConstant reports whether an instruction near an offset holds a number.
	hasConstant(code []byte, offset int, n uint64) bool
	// nextConstant returns the number that is loaded right after the instruction at an offset, or 0.
	nextConstant(code []byte, offset int) uint64
}

var machines = map[elf.Machine]machine{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}

// instruction is one that names an address.
type instruction struct {
	at, target uint64
	// accesses says that it reads or writes the target. Otherwise it only computes the address.
	accesses bool
}

type use struct {
	instruction
	function int
}

type reader struct {
	Program
	*memory
	machine machine

	uses    []use
	headers []uint64 // the addresses of all that may be the header of a string or a slice
	starts  []uint64 // the sorted addresses that anything points to
	words   map[span]string
	filed   map[uint64]bool
}

func (p *reader) findPointers() error {
	function := Data + 1
	for _, code := range p.code {
		p.machine.scan(code, func() { function++ }, func(i instruction) bool {
			if p.data.from(i.target) == nil {
				return true
			}
			p.uses = append(p.uses, use{i, function})
			if !i.accesses {
				p.starts = append(p.starts, i.target)
			}
			return len(p.uses) <= maxPointers
		})
	}
	for at, s := range p.allHeaders() {
		if len(p.uses)+len(p.headers) > maxPointers {
			return ErrTooLarge
		}
		p.headers = append(p.headers, at)
		p.starts = append(p.starts, s.start)
	}
	slices.Sort(p.starts)
	p.starts = slices.Compact(p.starts)
	return nil
}

// addUse adds what an instruction refers to: a string variable, a slice of strings, or a constant.
func (p *reader) addUse(u use) {
	variable := p.header(u.target)
	switch {
	case variable.size == 0:
		if !u.accesses {
			p.add(p.constant(u.instruction), u.function, u.at)
		}
	case p.header(variable.start).size == 0:
		p.add(variable, u.function, u.at)
	case variable.size <= maxList:
		for i := range variable.size {
			p.add(p.header(variable.start+i*headerSize), u.function, u.at)
		}
	}
}

// addTagDefaults adds the values in struct tags such as default:"x" and envDefault:"x". No pointer leads to a tag.
func (p *reader) addTagDefaults() {
	key := []byte(`efault:"`)
	for _, data := range p.data {
		_, rest, found := bytes.Cut(data.bytes, key)
		for ; found && len(p.Literals) <= maxPointers; _, rest, found = bytes.Cut(rest, key) {
			start := data.start + uint64(len(data.bytes)-len(rest))
			if size := bytes.IndexByte(rest[:min(len(rest), maxLiteral)], '"'); size > 0 {
				p.add(span{start, uint64(size)}, Data, start)
			}
		}
	}
}

// constant returns the string whose address an instruction computes. It ends where the next one starts,
// unless the code around the instruction does not have that length and loads a better one.
func (p *reader) constant(i instruction) span {
	rest := p.data.from(i.target)
	if !isText(rest[:1]) && !isGzip(rest) {
		return span{}
	}
	s := span{i.target, uint64(len(rest))}
	if next, _ := slices.BinarySearch(p.starts, i.target+1); next < len(p.starts) {
		s.size = min(s.size, p.starts[next]-i.target)
	}
	code := p.code.holding(i.at)
	offset := int(i.at - code.start)
	if p.machine.hasConstant(code.bytes, offset, s.size) {
		return s
	}
	n := p.machine.nextConstant(code.bytes, offset)
	_, endsAtStart := slices.BinarySearch(p.starts, i.target+n)
	// The linker sorts strings by length, so one that follows unseen is at least as long.
	hidesAnother := n > 1 && n <= s.size/2
	if n > 0 && n <= uint64(len(rest)) && (hidesAnother || endsAtStart) {
		s.size = n
	}
	return s
}

// add takes a string as a literal, as a file, or not at all.
func (p *reader) add(s span, function int, at uint64) {
	data := p.bytes(s)
	switch {
	case len(data) == 0:
	case len(data) <= maxLiteral && isWord(data):
		if p.words[s] == "" {
			p.words[s] = string(data)
		}
		p.Literals = append(p.Literals, Literal{p.words[s], function, at})
	case !p.filed[s.start] && isDocument(data):
		p.filed[s.start] = true
		p.Files = append(p.Files, File{Data: data})
	}
}
