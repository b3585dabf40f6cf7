package compile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The switch itself says which bucket each value of the hash leads to.
func TestEqualOptionsGetEqualShares(t *testing.T) {
	const hashes = 256
	r := newRig(t)
	backend := regexp.MustCompile(`nat\(dst=([0-9.]+)`)
	for _, n := range []int{3, 9} {
		var backends []string
		for i := range n {
			backends = append(backends, fmt.Sprint("10.0.1.", i+1))
		}
		r.run(flows("lb", 200, "ip4 => ct_lb("+strings.Join(backends, ", ")+");"))
		shares := map[string]int{}
		for hash := range hashes {
			trace := r.lab.Appctl("ofproto/trace", "br0", fmt.Sprintf("in_port=1,tcp,dp_hash=%d", hashes+hash))
			shares[backend.FindStringSubmatch(trace)[1]]++
		}
		require.Len(t, shares, n)
		for address, share := range shares {
			assert.InEpsilon(t, float64(hashes)/float64(n), share, 0.1, address)
		}
	}
}
