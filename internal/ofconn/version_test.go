package ofconn_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

func TestVersionsAreComparedByNumber(t *testing.T) {
	for version, works := range map[string]bool{"2.9.8": false, "2.17.9": false, "3.0.90": false, "3.1.0": true, "3.10.1-4.el9": true, "4.0.0": true} {
		err := ofconn.CheckVersion(wire.Description{Hardware: "Open vSwitch", Software: version})
		assert.Equal(t, works, err == nil, version)
	}
}

func TestAnOldSwitchIsRefusedByNameAndLeftAsItIs(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	p := c.dial()
	p.send(typeHello, 0, nil)
	p.send(typeFeaturesReply, p.await(typeFeaturesQuery).xid, append(p.unhex("0000000000000a01"), make([]byte, 16)...))
	description := make([]byte, 1056)
	copy(description[256:], "Open vSwitch")
	copy(description[512:], "2.17.9")
	p.answerQuery(description)
	sent, err := io.ReadAll(p.conn)
	require.NoError(t, err)
	require.Empty(t, sent)
	c.waitForLog("switch 0000000000000a01 is refused: it is Open vSwitch 2.17.9, and flowpact needs 3.1 or later")
}
