package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/flowpact/flowpact/internal/support/textfile"
)

// TokenName is the file in the state directory that holds the admin token.
const TokenName = "admin.token"

// adminToken reads the token of a state directory, or makes its first.
func adminToken(dir string) (string, error) {
	path := filepath.Join(dir, TokenName)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, WriteToken(path, token)
	}
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(textfile.Decode(content)))
	switch {
	case token == "":
		return "", fmt.Errorf("%s is empty: remove it to get a new token", path)
	case strings.ContainsFunc(token, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }): // No request could carry it.
		return "", fmt.Errorf("%s is not one line of text: remove it to get a new token", path)
	}
	return token, nil
}

// WriteToken writes a token's file, and any directory that it lacks.
func WriteToken(path, token string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WritePrivate(path, []byte(token+"\n"))
}

// WritePrivate writes a file that only this user can read, and so that no reader
// or crash finds half of it.
func WritePrivate(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return &fs.PathError{Op: "write", Path: path, Err: errors.New("not a regular file")}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".flowpact-*") // Its mode is 0600.
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
