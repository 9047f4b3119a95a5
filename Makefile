# `make test` needs only Go. CONTRIBUTING.md says what the other targets need.

MODULES := . temporal
VERSION ?= $(shell git describe --tags --always)
FUZZTIME ?= 2m
NODE22 := .tools/node22/bin

each = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: test test-race test-arm64 test-integration soak fuzz bench bench-peers bench-publish bench-scale dist

test:
	@$(call each,go test ./...)

test-race:
	@$(call each,go test -race -timeout 30m ./...)

# wazero has a compiler of its own for arm64, and the sandbox depends on what it does.
test-arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 -timeout 30m ./sandbox/...

# Only the packages that have such tests, one at a time: they start real programs.
test-integration:
	@$(call each,go test -tags integration -p 1 -count 1 -timeout 30m \
		$$(go list -tags integration -f '{{.Dir}}' ./... | while read -r dir; do \
			! grep -qs '^//go:build integration' "$$dir"/*_test.go || echo "$$dir"; done))

soak:
	go test -tags soak -count 1 -timeout 30m -v ./internal/soak

# Left to its default, shrinking one new input can take a minute of the time.
fuzz:
	@$(call each,for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $$package; done; done)

bench:
	@go run ./bench $(FLAGS)

bench-peers: $(NODE22)/node
	@cd bench/peers/node && PATH="$(CURDIR)/$(NODE22):$$PATH" npm install --silent --no-audit --no-fund
	@go run ./bench -node $(NODE22)/node -postgres $(FLAGS)

# Rewrites docs/performance.json, the chart, and the tables of the page.
bench-publish: override FLAGS += -publish docs
bench-publish: bench-peers

$(NODE22)/node:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/node22 --override-channels --channel conda-forge nodejs=22

bench-scale:
	go test -p 1 -run '^$$' -bench . ./ralph ./runs/... ./internal/schema ./cli/internal/progress

dist:
	@sh scripts/dist.sh $(VERSION)
