#!/bin/sh
# PID 1 of a stand-in host. Usage, under unshare: host.sh ROOT BASE_IMAGE_ROOT STAND_INS
set -eu
[ $$ = 1 ] || { echo 'host.sh must be PID 1 of a new namespace.' >&2; exit 1; }
mount --bind "$1" "$1"
cd "$1"
mkdir -p usr proc
mount --bind -o ro "$2/usr" usr
mount --bind -o ro "$3" usr/local/sbin
mount -t proc proc proc
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
touch stand-in-host
pivot_root . .
umount --lazy .
echo ready
exec sleep infinity
