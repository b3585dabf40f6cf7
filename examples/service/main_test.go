package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestThePageOnServices(t *testing.T) {
	page, err := os.ReadFile("../../docs/services.md")
	require.NoError(t, err)
	fenced := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(string(page))[1]
	}
	source, err := os.ReadFile("main.go")
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(string(source), fenced("go")), "the page shows this program")

	lab, controller := ovstest.Start(t), e2e.Start(t, service)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"pc", "dns"}})
	controller.Attach(bridge)
	controller.Apply(fenced("yaml"))
	lab.Appctl("revalidator/wait")

	const routerMAC = "02:00:00:00:00:fe"
	pc, server := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:53", "10.0.1.53")
	passes := func(port string, frame []byte) string {
		outputs := bridge.Send(port, frame)
		require.Len(t, outputs, 1)
		return outputs[0].Port + " " + outputs[0].Packet().NetworkLayer().NetworkFlow().String()
	}
	assert.Equal(t, "dns 10.0.0.1->10.0.1.53", passes("pc", ovstest.UDP(pc, ovstest.NewHost(routerMAC, "192.0.2.9"), 4000, 53, nil)))
	assert.Equal(t, "pc 192.0.2.9->10.0.0.1", passes("dns", ovstest.UDP(server, ovstest.NewHost(routerMAC, "10.0.0.1"), 53, 4000, nil)))
}
