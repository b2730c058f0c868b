package gobinary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"reflect"
	"testing"
)

const (
	codeStart = 0x10000
	dataStart = 0x20000
)

// executable returns the smallest file that is taken for a Go program. edit may change its sections' headers.
func executable(machine elf.Machine, code, data, relocations []byte, edit func([]elf.Section64)) []byte {
	const names, headerSize = "\x00.go.buildinfo\x00", 64
	sections := []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB)},
		{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: codeStart},
		{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC), Addr: dataStart, Name: 1},
		{Type: uint32(relocationTable), Flags: uint64(elf.SHF_ALLOC)},
	}
	var body []byte
	for i, content := range [][]byte{nil, []byte(names), code, data, relocations} {
		sections[i].Off = uint64(headerSize + len(body))
		sections[i].Size = uint64(len(content))
		body = append(body, content...)
	}
	if edit != nil {
		edit(sections)
	}
	file, _ := binary.Append(nil, le, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1,
		Shoff: uint64(headerSize + len(body)), Shentsize: headerSize, Shnum: uint16(len(sections)), Shstrndx: 1,
	})
	file, _ = binary.Append(append(file, body...), le, sections)
	return file
}

func words[T any](values ...T) []byte {
	data, _ := binary.Append(nil, le, values)
	return data
}

// leaAndLength is LEAQ data+offset, AX and MOVL $length, BX, at the start of the code.
func leaAndLength(offset, length uint32) []byte {
	code := le.AppendUint32([]byte{0x48, 0x8d, 0x05}, dataStart+offset-codeStart-7)
	return le.AppendUint32(append(code, 0xbb), length)
}

const text = "a.io/b:1unseen..and more"

var samples = map[string]struct {
	file []byte
	want []string
}{
	"the length ends a string that nothing follows": {
		executable(elf.EM_X86_64, leaAndLength(0, 8), []byte(text), nil, nil), []string{"a.io/b:1"},
	},
	"the same with ADRP, ADD and ORR": {
		executable(elf.EM_AARCH64, words[uint32](0x90000080, 0x91000000, 0xb27d03e1), []byte(text), nil, nil), []string{"a.io/b:1"},
	},
	"ADR in place of ADRP and ADD": {
		executable(elf.EM_AARCH64, words[uint32](0x10080000, 0xd503201f, 0xd2800101), []byte(text), nil, nil), []string{"a.io/b:1"},
	},
	"a pointer that only a relocation has": {
		executable(elf.EM_X86_64, nil, append([]byte(text), words[uint64](0, 6)...),
			words(dataStart+24, uint64(elf.R_X86_64_RELATIVE), dataStart+8), nil),
		[]string{"unseen"},
	},
	"a header that reaches past its section": {
		executable(elf.EM_X86_64, nil, append([]byte(text), words[uint64](dataStart, 41)...), nil, nil), nil,
	},
}

func TestRead(t *testing.T) {
	for name, test := range samples {
		program, err := Read(bytes.NewReader(test.file))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, literal := range program.Literals {
			got = append(got, literal.Text)
		}
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	edited := func(edit func([]elf.Section64)) []byte {
		return executable(elf.EM_X86_64, nil, []byte(text), nil, edit)
	}
	for name, test := range map[string]struct {
		file []byte
		want error
	}{
		"a script":        {[]byte("#!/bin/sh\n"), ErrUnsupported},
		"another machine": {executable(elf.EM_S390, nil, []byte(text), nil, nil), ErrUnsupported},
		"not Go":          {edited(func(s []elf.Section64) { s[3].Name = 0 }), ErrUnsupported},
		"cut short":       {edited(func(s []elf.Section64) { s[3].Size = MaxSize }), ErrUnsupported},
		"too large":       {edited(func(s []elf.Section64) { s[3].Size = MaxSize + 1 }), ErrTooLarge},
	} {
		if _, err := Read(bytes.NewReader(test.file)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.file)
	}
	embedded := words[uint64](dataStart+24, 1, 1, dataStart+72, 6, dataStart+78, 4, 0, 0)
	f.Add(executable(elf.EM_X86_64, leaAndLength(0, 1), append(embedded, "a.yamla: 1"...), nil, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		program, err := Read(bytes.NewReader(file))
		if err != nil {
			return
		}
		for _, literal := range program.Literals {
			if literal.Text == "" || len(literal.Text) > maxLiteral || !isWord([]byte(literal.Text)) {
				t.Errorf("%q is not a word", literal.Text)
			}
		}
		for _, embedded := range program.Files {
			if len(embedded.Data) == 0 || len(embedded.Data) > len(file) {
				t.Errorf("a file of %d bytes in a program of %d", len(embedded.Data), len(file))
			}
		}
	})
}
