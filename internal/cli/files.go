package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/internal/policy"
)

const (
	stdinPath = "-"
	// stdinName is what findings call standard input.
	stdinName = "stdin"
)

var documentExtensions = []string{".yaml", ".yml", ".json"}

// readFiles reads files, standard input and the transaction files directly in
// directories, each once however often it is named.
func (a *app) readFiles(paths []string) ([]policy.File, error) {
	var files []policy.File
	var errs []error
	seen := map[string]bool{}
	for _, path := range paths {
		names, err := expand(path)
		errs = append(errs, unreadable(path, err))
		for _, name := range names {
			if seen[filepath.Clean(name)] {
				continue
			}
			seen[filepath.Clean(name)] = true
			file, err := a.readFile(name)
			files, errs = append(files, file), append(errs, unreadable(file.Name, err))
		}
	}
	return files, errors.Join(errs...)
}

func expand(path string) ([]string, error) {
	if info, err := os.Stat(path); path == stdinPath || err != nil || !info.IsDir() {
		return []string{path}, nil // Reading it reports any error.
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && isDocumentName(name) {
			names = append(names, filepath.Join(path, name))
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the directory has no .yaml, .yml or .json file")
	}
	return names, nil
}

// isDocumentName passes over hidden files, and the schema that an editor wants beside the documents.
func isDocumentName(name string) bool {
	name = strings.ToLower(name)
	return !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, ".schema.json") && slices.Contains(documentExtensions, filepath.Ext(name))
}

func (a *app) readFile(path string) (policy.File, error) {
	if path == stdinPath {
		content, err := readBounded(a.In, 0)
		return policy.File{Name: stdinName, Content: content}, err
	}
	file := policy.File{Name: path}
	f, err := os.Open(path)
	if err != nil {
		return file, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return file, err
	}
	file.Content, err = readBounded(f, info.Size())
	return file, err
}

var errTooLarge = fmt.Errorf("the file is larger than %d MiB", document.MaxSize>>20)

// readBounded reads to the end. The size is a hint: a pipe has none.
func readBounded(r io.Reader, size int64) ([]byte, error) {
	if size > document.MaxSize {
		return nil, errTooLarge
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(r, document.MaxSize+1)); err != nil {
		return nil, err
	}
	if content.Len() > document.MaxSize {
		return nil, errTooLarge
	}
	return content.Bytes(), nil
}

// unreadable makes bad input of an error in reading a file.
func unreadable(name string, err error) error {
	if err == nil {
		return nil
	}
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return &document.Error{File: name, Message: err.Error()}
}

// readTransactions reads files for a command that takes no flow dump.
func (a *app) readTransactions(paths []string) ([]policy.File, error) {
	files, err := a.readFiles(paths)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		switch paste.FormatOf(file.Content) {
		case paste.Listing:
			return nil, &document.Error{File: file.Name, Message: `this is a listing of OVN's flows, which only "flowpact check" reads; to run them, put them in a document of module logical`}
		case paste.Dump:
			return nil, &document.Error{File: file.Name, Message: `this is a dump of flows, which only "flowpact check" reads; its findings say how to trace a packet on the switch`}
		}
	}
	return files, nil
}
