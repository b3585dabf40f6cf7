package topology

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryFieldOfAPortCounts(t *testing.T) {
	plain := &Topology{Ports: []Port{{}}}
	assert.True(t, plain.Equal(&Topology{Ports: []Port{{}}}))
	for field := range reflect.TypeFor[Port]().Fields() {
		other := &Topology{Ports: []Port{{}}}
		switch value := reflect.ValueOf(&other.Ports[0]).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Array:
			value.Index(0).SetUint(1)
		default:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		}
		assert.False(t, plain.Equal(other), field.Name)
	}
}
