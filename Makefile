GO ?= go
PREFIX ?= /usr/local
VERSION ?= $(shell packaging/version.sh)

# The binary is static, and holds no path and no debugging data. Every target builds that
# way, as each other set of flags would compile all dependencies once more.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell $(GO) env GOFLAGS 2>/dev/null) -trimpath -gcflags=all=-dwarf=false)

SOURCES := go.mod go.sum flowpact.go $(shell find client cmd internal module -name testdata -prune -o -type f ! -name '*_test.go' -print)
# The manual pages and completions, as they are laid out under a prefix.
SHARE := .build/share
# The examples of a third party's module are Go modules of their own.
EXAMPLES := examples/banlist examples/custom-module
in_examples = export GOWORK="$(CURDIR)/.ci/example.work" && for example in $(EXAMPLES); do (cd $$example && $(1)) || exit; done
# So are the tests that need other people's clients.
IN_TEST := cd test

# Where scripts/need.sh puts the linter and the checker of the dashboard's types if there is none on the PATH.
LINT_DIR := $(CURDIR)/.tools/golangci-lint/bin
TSC_DIR := $(CURDIR)/.tools/typescript/node_modules/.bin

SWITCH_TOOLS := ovs-vswitchd ovsdb-server ovsdb-tool ovs-vsctl ovs-ofctl ovs-appctl
DEMO_TOOLS := $(SWITCH_TOOLS) ip ethtool curl
BENCH_TOOLS := $(DEMO_TOOLS) ovn-nbctl ovn-sbctl ovn-northd ovn-controller
TEST_TOOLS := $(BENCH_TOOLS) openstack busybox ovn-trace etcd prometheus promtool chromium firefox-esr git dpkg-deb

.PHONY: build install uninstall dist tools test test-kernel test-service test-tempest lint soak bench demo lab lab-down clean

COMPILE = $(GO) build -ldflags '-s -w -X github.com/flowpact/flowpact/internal/cli.stampedVersion=$(VERSION)' -o bin/flowpact ./cmd/controller

build: $(SHARE)
	$(COMPILE)

# After "make", "sudo make install" finds these up to date, and needs no Go.
bin/flowpact: $(SOURCES)
	$(COMPILE)

$(SHARE): $(SOURCES) packaging/manual/main.go
	rm -rf $@ $@.new
	GOOS= GOARCH= $(GO) run ./packaging/manual $@.new
	mv $@.new $@

install: bin/flowpact $(SHARE)
	umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/flowpact "$(DESTDIR)$(PREFIX)/bin"
	@for file in $$(cd $(SHARE) && find . -type f); do \
		(umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/share/$${file%/*}") && \
		install -m 644 $(SHARE)/$$file "$(DESTDIR)$(PREFIX)/share/$$file" || exit; \
	done

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -f bin/flowpact share/man/man1/flowpact.1 share/man/man1/flowpact-*.1 \
		share/bash-completion/completions/flowpact share/zsh/site-functions/_flowpact share/fish/vendor_completions.d/flowpact.fish

# GOARCH=arm64 makes the packages of another machine.
dist: build
	packaging/dist.sh $(VERSION) $$($(GO) env GOARCH)
	@[ "$$($(GO) env GOARCH)" = "$$($(GO) env GOHOSTARCH)" ] || rm bin/flowpact # or "make install" would take it

# The race detector needs cgo, and so a C compiler. What the tests build themselves does not.
# Tests mostly wait, so more run at once than there are processors. "make lint" vets.
TEST = $(GO) test -vet=off -p $$(($$(nproc) + 1))
RACE = CGO_ENABLED=1 $(TEST) -race -exec 'env CGO_ENABLED=0'
# The detector makes tests several times slower, so it is kept for those of concurrent code. These test
# what is computed, or run the product as a process of its own. "make test UNRACED=" spares none.
UNRACED := bench deploy examples examples/% packaging $(addprefix internal/, attach cli% compile document flowspace lang \
	modules/firewall modules/logical modules/router neutron/scenarios ofconn/wire offline% \
	$(addprefix testing/, e2e/actions e2e/traffic oracle scale soak))
PACKAGES = $(patsubst github.com/flowpact/flowpact%,.%,$(shell $(GO) list ./...))

tools:
	@scripts/need.sh gcc $(TEST_TOOLS)

test: tools
	$(RACE) $(filter-out $(UNRACED:%=./%),$(PACKAGES))
	$(if $(UNRACED),$(TEST) $(filter $(UNRACED:%=./%),$(PACKAGES)))
	$(IN_TEST) && $(TEST) ./...

# OpenStack's own tests of the networking API. TEMPEST_TESTS is a regular expression that picks some.
test-tempest:
	@scripts/need.sh $(SWITCH_TOOLS) tempest neutron_tempest_plugin
	$(IN_TEST) && $(GO) test -vet=off -count=1 -timeout 1h -tags tempest -v ./tempest -only '$(TEMPEST_TESTS)'

# The tests with hosts in namespaces, on the kernel's datapath. A part of them is run by
# "make test-kernel KERNEL_TESTS='-run TestName ./internal/modules'".
USES_NETLAB := {{range .XTestImports}}{{.}} {{end}}{{range .TestImports}}{{.}} {{end}}{{.Dir}}
KERNEL_TESTS = $(shell $(GO) list -f '$(USES_NETLAB)' ./examples/... ./internal/... | sed -n 's|.*/internal/testing/netlab .* $(CURDIR)|.|p')

test-kernel:
	@scripts/need.sh $(DEMO_TOOLS) busybox openstack
	$(GO) test -vet=off -count=1 -p 1 -timeout 1h -exec '"$(CURDIR)/scripts/with-kernel"' $(KERNEL_TESTS)

# The package under systemd, always in a virtual machine.
test-service: build
	@scripts/need.sh $(SWITCH_TOOLS) ip busybox systemctl sudo dpkg-deb
	packaging/test-service.sh "$$(packaging/dist.sh $(VERSION) $$($(GO) env GOARCH) | tail -n 1)"

LINT = $(GO) vet -tags tempest ./... && PATH="$$PATH:$(LINT_DIR)" golangci-lint run --build-tags tempest ./...

lint:
	@scripts/need.sh golangci-lint tsc
	$(LINT)
	$(IN_TEST) && $(LINT)
	$(call in_examples,$(LINT))
	@for example in $(EXAMPLES); do $(GO) -C $$example list -deps -test . >/dev/null || { echo "Run go get . in $$example." >&2; exit 1; }; done
	PATH="$$PATH:$(TSC_DIR)" tsc -p internal/api/web

# A thousand faults, where the ordinary tests inject a few.
soak:
	@scripts/need.sh $(SWITCH_TOOLS) etcd
	FLOWPACT_FAULTS=1000 FLOWPACT_SEED=$${FLOWPACT_SEED:-$$(date +%s)} $(GO) test -count=1 -timeout=0 -v ./internal/testing/soak

bench:
	@scripts/need.sh $(BENCH_TOOLS)
	$(GO) run ./bench

demo: build
	@scripts/need.sh $(DEMO_TOOLS)
	examples/web-cluster/demo.sh

# The network of docs/tutorial.md.
lab: build
	@scripts/need.sh $(DEMO_TOOLS)
	$(GO) build -o bin/demo-backend ./examples/lab/backend
	@examples/lab/lab.sh up

lab-down:
	@examples/lab/lab.sh down

clean:
	rm -rf bin dist .build
