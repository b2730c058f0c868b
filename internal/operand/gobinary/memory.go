package gobinary

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"io"
	"iter"
	"strings"
)

const (
	wordSize = 8
	// headerSize is that of a string: an address and a length. A slice starts in the same way.
	headerSize  = 2 * wordSize
	maxSections = 64

	relocationTable = elf.SHT_RELA //nolint:misspell // its name in ELF
)

var le = binary.LittleEndian

// span is a range of addresses.
type span struct{ start, size uint64 }

type section struct {
	start uint64
	bytes []byte
}

type sections []section

// holding returns the section that has an address, or the zero value.
func (all sections) holding(address uint64) section {
	for _, s := range all {
		if address-s.start < uint64(len(s.bytes)) {
			return s
		}
	}
	return section{}
}

// from returns the bytes from an address to the end of its section, or nil.
func (all sections) from(address uint64) []byte {
	if s := all.holding(address); s.bytes != nil {
		return s.bytes[address-s.start:]
	}
	return nil
}

// memory is a program as the loader would leave it at address 0.
type memory struct{ code, data sections }

func load(file *elf.File, r io.ReaderAt) (*memory, error) {
	m := &memory{}
	var relocations []io.Reader
	left := uint64(MaxSize)
	for _, s := range file.Sections {
		if !isNeeded(s) {
			continue
		}
		if s.FileSize > left || len(m.code)+len(m.data) > maxSections {
			return nil, ErrTooLarge
		}
		left -= s.FileSize
		content := io.NewSectionReader(r, int64(s.Offset), int64(s.FileSize))
		// The last byte comes first, so that a small file cannot claim much memory.
		if _, err := content.ReadAt(make([]byte, 1), content.Size()-1); err != nil || s.Addr+s.FileSize < s.Addr {
			return nil, ErrUnsupported
		}
		if s.Type == relocationTable {
			relocations = append(relocations, content)
			continue
		}
		loaded := section{s.Addr, make([]byte, s.FileSize)}
		if _, err := io.ReadFull(content, loaded.bytes); err != nil {
			return nil, err
		}
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			m.code = append(m.code, loaded)
		} else {
			m.data = append(m.data, loaded)
		}
	}
	m.relocate(bufio.NewReader(io.MultiReader(relocations...)))
	return m, nil
}

// isNeeded leaves out the tables for stack traces, which are a third of a program.
func isNeeded(s *elf.Section) bool {
	hasContent := s.FileSize > 0 && (s.Type == elf.SHT_PROGBITS || s.Type == relocationTable)
	return hasContent && s.Flags&elf.SHF_ALLOC != 0 && !strings.HasSuffix(s.Name, "pclntab")
}

// relocate fills in the pointers of a position-independent program, which some linkers leave as zero.
func (m *memory) relocate(table io.Reader) {
	entry := make([]byte, 3*wordSize) // the place, the type and the value
	for {
		if _, err := io.ReadFull(table, entry); err != nil {
			return
		}
		kind := elf.R_TYPE64(le.Uint64(entry[wordSize:]))
		isRelative := kind == uint32(elf.R_X86_64_RELATIVE) || kind == uint32(elf.R_AARCH64_RELATIVE)
		if isRelative {
			copy(m.data.from(le.Uint64(entry)), entry[2*wordSize:])
		}
	}
}

// bytes returns nil unless all of s is in one section of data.
func (m *memory) bytes(s span) []byte {
	if rest := m.data.from(s.start); s.size <= uint64(len(rest)) {
		return rest[:s.size:s.size]
	}
	return nil
}

// header returns what the header at an address points to, or the zero value if there is no header.
func (m *memory) header(at uint64) span {
	if at%wordSize != 0 {
		return span{}
	}
	return m.parseHeader(m.data.from(at))
}

func (m *memory) parseHeader(data []byte) span {
	if len(data) < headerSize {
		return span{}
	}
	s := span{le.Uint64(data), le.Uint64(data[wordSize:])}
	if s.size == 0 || s.size > MaxSize || m.bytes(s) == nil {
		return span{}
	}
	return s
}

// allHeaders yields the address of each header in the data, and what it points to.
func (m *memory) allHeaders() iter.Seq2[uint64, span] {
	return func(yield func(uint64, span) bool) {
		for _, data := range m.data {
			for offset := -data.start % wordSize; offset < uint64(len(data.bytes)); offset += wordSize {
				if s := m.parseHeader(data.bytes[offset:]); s.size > 0 && !yield(data.start+offset, s) {
					return
				}
			}
		}
	}
}
