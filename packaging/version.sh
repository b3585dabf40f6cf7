#!/bin/sh
# Prints the version of this checkout: 1.2.0 at the tag v1.2.0, and otherwise the
# last tag with the time and id of the commit. Debian orders these as they were made.
set -eu
cd "$(dirname "$0")/.."

if ! commit=$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd.%h 2>/dev/null) || [ ! -e .git ]; then
	echo 0.0.0+unknown
	exit
fi
tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 2>/dev/null) || tag=v0.0.0
version=${tag#v}
[ "$(git rev-parse -q --verify "$tag^{commit}")" = "$(git rev-parse HEAD)" ] || version=$version+git$commit
git diff --quiet HEAD || version=$version+dirty
echo "$version"
