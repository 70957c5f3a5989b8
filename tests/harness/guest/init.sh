#!/bin/busybox sh
# shellcheck shell=dash
# The initramfs's init: builds a root in memory around the host's folders, and hands over to /pid1's command.
set -e
/bin/busybox --install -s /bin

for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done

mkdir /new
mount -t tmpfs -o mode=755 root /new
cd /new
mkdir -p dev opt proc root run sys var/lib
mkdir -m 1777 tmp
cp -a /overlay/. .
for folder in bin sbin lib lib64; do
    ln -s "usr/$folder" "$folder"
done
mount -t devtmpfs dev dev
mount -t proc proc proc
mount -t sysfs sys sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

while read -r tag options path; do
    mkdir -p "/new$path"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$options" "$tag" "/new$path"
done </mounts

exec switch_root /new "$(cat /pid1)"
