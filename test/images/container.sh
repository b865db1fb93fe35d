#!/bin/sh
# Runs a command in an image's root, read-only. Usage, in new mount and PID namespaces:
#   container.sh ROOT SERVICE_ACCOUNT UID:GID NAME=VALUE... COMMAND...
# User 0 keeps its capabilities, as in a privileged pod. Any other has none and can gain none.
set -eu
root=$1 account=$2 uid=${3%:*} gid=${3#*:}
shift 3
mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs dev
for device in null urandom; do
  touch dev/$device
  mount --bind /dev/$device dev/$device
done
mount -t tmpfs -o mode=755 tmpfs run
mkdir -p run/secrets/kubernetes.io
cp -r "$account" run/secrets/kubernetes.io/serviceaccount
mount -o remount,ro run
mount -o remount,bind,ro .
pivot_root . .
umount --lazy .
cd /

# From here on, the only /proc is this namespace's. Its PID 1, which nsenter enters, must be ours.
[ $$ = 1 ] || [ -e /proc/1/root/stand-in-host ] || { echo 'PID 1 is not a stand-in host.' >&2; exit 1; }
[ "$uid" = 0 ] || limits='--no-new-privs --bounding-set=-all'
exec setpriv --reuid="$uid" --regid="$gid" --clear-groups ${limits:-} env -i "$@"
