package simple

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// version3 is a message with a signature packet of version 3 (RFC 4880, section 5.2.2).
// Red Hat made those until 2022 at least, and the OpenPGP library no longer reads them.
type version3 struct {
	header version3Header
	text   []byte
	value  []byte
}

type version3Header struct {
	Version, HashedLength uint8
	// Hashed is the type of the signature, and then its time.
	Hashed                      [5]byte
	KeyID                       uint64
	KeyAlgorithm, HashAlgorithm uint8
	HashPrefix, ValueBits       uint16
}

// The tags of packets.
const (
	signatureTag = 2
	literalTag   = 11
)

// readVersion3 reports false for any other message.
func readVersion3(message []byte) (m version3, ok bool) {
	var body io.Reader = bytes.NewReader(message)
	first, _ := packet.Read(bytes.NewReader(message))
	if compressed, isCompressed := first.(*packet.Compressed); isCompressed {
		body = compressed.Body
	}
	packets := packet.NewOpaqueReader(io.LimitReader(body, MaxSize))
	for {
		p, err := packets.Next()
		if err != nil {
			return m, false
		}
		switch p.Tag {
		case literalTag:
			parsed, _ := p.Parse()
			if literal, isLiteral := parsed.(*packet.LiteralData); isLiteral {
				m.text, _ = io.ReadAll(literal.Body) // it is in memory
			}
		case signatureTag:
			n, err := binary.Decode(p.Contents, binary.BigEndian, &m.header)
			m.value = p.Contents[n:]
			return m, err == nil && m.header.Version == 3
		}
	}
}

// verify returns the signed text. It knows only the form that Red Hat used: RSA over SHA-2, of binary data.
func (m version3) verify(ring Keyring, now time.Time) ([]byte, error) {
	keys := ring.keys.KeysByIdUsage(m.header.KeyID, packet.KeyFlagSign)
	if len(keys) == 0 {
		return nil, unknownKey(m.header.KeyID)
	}
	key := keys[0]
	if key.Revoked(now) || key.Entity.Revoked(now) {
		return nil, fmt.Errorf("the signature is from a key that is revoked, %016X", m.header.KeyID)
	}
	if key.PublicKey.KeyExpired(key.SelfSignature, now) {
		return nil, expiredKey(m.header.KeyID)
	}
	public, isRSA := key.PublicKey.PublicKey.(*rsa.PublicKey)
	hash, _ := openpgp.HashIdToHash(m.header.HashAlgorithm)
	isSHA2 := hash == crypto.SHA256 || hash == crypto.SHA384 || hash == crypto.SHA512
	if !isRSA || !isSHA2 || packet.SignatureType(m.header.Hashed[0]) != packet.SigTypeBinary {
		return nil, errors.New("the signature has version 3, which is read only with RSA and SHA-2")
	}
	hasher := hash.New()
	hasher.Write(m.text)
	hasher.Write(m.header.Hashed[:])
	// OpenPGP writes a number without its leading zeros.
	padded := append(make([]byte, max(0, public.Size()-len(m.value))), m.value...)
	if err := rsa.VerifyPKCS1v15(public, hash, hasher.Sum(nil), padded); err != nil {
		return nil, fmt.Errorf("the signature is not valid: %w", err)
	}
	return m.text, nil
}
