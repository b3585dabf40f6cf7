package migrate

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExportInAMarkdownFence(t *testing.T) {
	for _, text := range []string{
		"```csv\nfloatingip_id,protocol,external_port\nf,tcp,80\n```\n",
		"```json\r\n[\r\n{\"floatingip_id\": \"f\", \"protocol\": \"tcp\", \"external_port\": 80}]\r\n```",
	} {
		rows, failure := read([]byte(text))
		require.Nil(t, failure)
		require.Len(t, rows, 1)
		require.Equal(t, map[string]string{colFloatingID: "f", colProtocol: "tcp", colExternal: "80"}, rows[0].cells)
		require.Equal(t, 3, rows[0].line)
	}
}
