GO ?= go

# Where scripts/need.sh puts the linter if there is none on the PATH.
LINT_DIR := $(CURDIR)/.tools/golangci-lint/bin

SWITCH_TOOLS := ovs-vswitchd ovsdb-server ovsdb-tool ovs-vsctl ovs-ofctl ovs-appctl
DEMO_TOOLS := $(SWITCH_TOOLS) ip ethtool curl
# ovn-northd is never run: its package holds the southbound schema.
TEST_TOOLS := $(DEMO_TOOLS) openstack busybox ovn-sbctl ovn-trace ovn-northd etcd prometheus promtool chromium git

.PHONY: build test lint soak bench demo clean

build:
	$(GO) build -o bin/flowpact ./cmd/controller

# The race detector needs cgo, and so a C compiler.
test:
	@scripts/need.sh gcc $(TEST_TOOLS)
	CGO_ENABLED=1 $(GO) test -race ./...

lint:
	@scripts/need.sh golangci-lint
	$(GO) vet ./...
	PATH="$$PATH:$(LINT_DIR)" golangci-lint run ./...

# A thousand faults, where the ordinary tests inject a few.
soak:
	@scripts/need.sh $(SWITCH_TOOLS) etcd
	FLOWPACT_FAULTS=1000 $(GO) test -count=1 -timeout=0 -v ./internal/soak

bench:
	@scripts/need.sh $(DEMO_TOOLS)
	$(GO) run ./bench

demo: build
	@scripts/need.sh $(DEMO_TOOLS)
	examples/web-cluster/demo.sh

clean:
	rm -rf bin
