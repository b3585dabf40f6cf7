#!/bin/sh
# Packs what "make build" has made into dist/, as a tarball and a Debian package.
#
#     packaging/dist.sh VERSION GOARCH
set -eu
cd "$(dirname "$0")/.."
umask 022
version=$1 goarch=$2

command -v dpkg-deb >/dev/null || { echo "dist.sh: dpkg-deb is not installed" >&2; exit 1; }
case $goarch in
386) debarch=i386 ;;
arm) debarch=armhf ;;
ppc64le) debarch=ppc64el ;;
*) debarch=$goarch ;;
esac
# To Debian a hyphen starts its own revision, and a tilde a release candidate.
debversion=$(echo "$version" | tr - '~')

# Files get the commit's time, so that one commit always gives the same packages.
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p dist

# The tarball is a prefix, such as /usr/local.
name=flowpact-$version-linux-$goarch
prefix=$work/$name
make -s install DESTDIR= PREFIX="$prefix"
install -D -m 644 -t "$prefix/lib/systemd/system" packaging/*.service packaging/*.socket
install -D -m 644 packaging/flowpact.sysusers "$prefix/lib/sysusers.d/flowpact.conf"
doc=$prefix/share/doc/flowpact
mkdir -p "$doc"
cp -R README.md LICENSE docs "$doc"
find deploy examples -name testdata -prune -o \( -name '*.yaml' -o -name '*.json' \) -exec cp --parents -t "$doc" {} +
chmod -R u=rwX,go=rX "$prefix"
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "dist/$name.tar.gz" "$name"

root=$work/deb
mkdir -p "$root/DEBIAN"
mv "$prefix" "$root/usr"
share=$root/usr/share
gzip -9n "$share"/man/man1/*.1
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
mv "$share/doc/flowpact/LICENSE" "$share/doc/flowpact/copyright"
ln -s copyright "$share/doc/flowpact/LICENSE"
install -D -m 644 packaging/debian/default "$root/etc/default/flowpact"
echo /etc/default/flowpact >"$root/DEBIAN/conffiles"
install -m 755 -t "$root/DEBIAN" packaging/debian/postinst packaging/debian/prerm packaging/debian/postrm
(cd "$root" && find usr -type f -exec md5sum {} + | LC_ALL=C sort -k 2) >"$root/DEBIAN/md5sums"
cat >"$root/DEBIAN/control" <<CONTROL
Package: flowpact
Version: $debversion
Architecture: $debarch
Maintainer: ${DEBFULLNAME:-The flowpact authors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size "$root" | cut -f 1)
Suggests: openvswitch-switch
Section: net
Priority: optional
Description: OpenFlow controller that checks its modules against each other
 flowpact runs firewalls, routers and balancers together on Open vSwitch. It
 judges every change against the rules that are already there, and refuses one
 that would take another module's packets.
CONTROL
deb=dist/flowpact_${debversion}_$debarch.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$deb" >/dev/null
printf '%s\n' "dist/$name.tar.gz" "$deb"
