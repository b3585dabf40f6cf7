package ofconn

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// oldest is the first Open vSwitch that flushes connections by address. The flow
// monitor came to OpenFlow 1.3 one release before.
var oldest = []int{3, 1}

// CheckVersion refuses an Open vSwitch that is too old. Such a switch would take
// its chain, and then neither report drift nor forget a removed host's connections.
func CheckVersion(description wire.Description) error {
	var major, minor int
	_, err := fmt.Sscanf(description.Software, "%d.%d", &major, &minor)
	if description.Hardware != "Open vSwitch" || err != nil || slices.Compare([]int{major, minor}, oldest) >= 0 {
		return nil
	}
	return fmt.Errorf("it is Open vSwitch %s, and flowpact needs %d.%d or later", description.Software, oldest[0], oldest[1])
}
