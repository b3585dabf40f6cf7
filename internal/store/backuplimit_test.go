package store

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/require"
)

// The file has none of the bytes that it announces, so a reader that waited for them would call it cut short.
func TestBackupPastTheLimitIsRefusedUnread(t *testing.T) {
	var file bytes.Buffer
	packed := gzip.NewWriter(&file)
	require.NoError(t, tar.NewWriter(packed).WriteHeader(&tar.Header{Name: formatKey, Size: 4<<30 + 1}))
	require.NoError(t, packed.Close())
	_, err := ReadBackup(t.Context(), &file)
	require.ErrorContains(t, err, "more than 4 GiB")
}
