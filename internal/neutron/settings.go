package neutron

import (
	"fmt"

	"github.com/flowpact/flowpact/internal/modules/tenant"
)

// CheckSettings finds the mistakes that would otherwise show only at the first network.
func CheckSettings(settings tenant.Settings) error {
	places := tenant.New(settings).Places()
	for i, place := range places {
		for _, earlier := range places[:i] {
			if earlier.Name == place.Name {
				return fmt.Errorf("two of Neutron's transactions are named %s", place.Name)
			}
			if earlier.Priority <= place.Priority {
				return fmt.Errorf("%s (%d) must have a higher priority than %s (%d)", earlier.Name, earlier.Priority, place.Name, place.Priority)
			}
		}
	}
	return settings.Metadata.Validate()
}
