package signing

import (
	"fmt"
	"io"
	"os"

	"github.com/pinmirror/pinmirror/internal/files/text"
)

// maxFileSize limits a policy, a key, and a file of registries.d.
const maxFileSize = 16 << 20

func readFile(name string) ([]byte, error) { return readFileUpTo(name, maxFileSize) }

// readText also takes a file as Windows saves it.
func readText(name string) ([]byte, error) {
	data, err := readFile(name)
	if err != nil {
		return nil, err
	}
	return text.Decode(data)
}

func readFileUpTo(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s has more than %d bytes", name, limit)
	}
	return data, err
}
