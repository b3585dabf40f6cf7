// Package pemfile reads certificates and keys.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// read drops byte order marks, behind which a block would go unseen. Files that
// were joined can have several.
func read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.ReplaceAll(content, []byte("\ufeff"), nil), err
}

// Authorities returns the certificates in a file.
func Authorities(path string) (*x509.CertPool, error) {
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s has no certificate in PEM format", path)
	}
	return pool, nil
}

// KeyPair returns a certificate with its key.
func KeyPair(certPath, keyPath string) (pair tls.Certificate, err error) {
	cert, err := read(certPath)
	if err != nil {
		return pair, err
	}
	key, err := read(keyPath)
	if err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair(cert, key); err != nil {
		return pair, fmt.Errorf("%s and %s: %w", certPath, keyPath, err)
	}
	return pair, nil
}
