#!/bin/sh
# Builds, from the last commit, a source archive and an archive of the command
# for one system (GOOS and GOARCH), with the licences of all that it links.
set -eu
name=corral-$1
dist=$PWD/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$dist"
git archive --prefix "$name/" --output "$dist/$name.tar.gz" HEAD
tar -xzf "$dist/$name.tar.gz" -C "$work"
cd "$work/$name"

binary=$name-$(go env GOOS)-$(go env GOARCH)
out=$work/$binary
mkdir -p "$out/licences/go"
CGO_ENABLED=0 go build -buildvcs=false -trimpath -ldflags "-s -w -X github.com/corral-run/corral/cli.version=$1" -o "$out/" ./cmd/corral
cp -R LICENSE NOTICE.md README.md docs examples "$out"
cp "$(go env GOROOT)/LICENSE" "$out/licences/go"
go list -buildvcs=false -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/corral | sort -u | while read -r module dir; do
	[ -n "$module" ] || continue
	mkdir -p "$out/licences/$module"
	find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cp {} "$out/licences/$module" \;
done
tar -czf "$dist/$binary.tar.gz" -C "$work" "$binary"
ls "$dist/$name.tar.gz" "$dist/$binary.tar.gz"
