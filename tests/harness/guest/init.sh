#!/bin/busybox sh
# shellcheck shell=dash
# The initramfs's init: builds a root around the host's folders, on the disk or else in memory, and hands over
# to /pid1's command.
set -e
/bin/busybox --install -s /bin

for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done

mkdir -p /new /dev
mount -t devtmpfs dev /dev
if [ -b /dev/vda ]; then
    mount -t ext4 /dev/vda /new
else
    mount -t tmpfs -o mode=755 root /new
fi
cd /new
if [ ! -e etc ]; then
    mkdir -p dev opt proc root run sys var/lib
    mkdir -m 1777 tmp var/tmp
    cp -a /overlay/. .
    for folder in bin sbin lib lib64; do
        ln -s "usr/$folder" "$folder"
    done
fi
mount -t devtmpfs dev dev
mount -t proc proc proc
mount -t sysfs sys sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

while read -r tag options kind path; do
    mkdir -p "/new$path"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$options" "$tag" "/new$path"
    if [ "$kind" = overlaid ]; then
        changes=/new/changes/$tag
        mkdir -p "$changes/upper" "$changes/work"
        mount -t overlay -o "lowerdir=/new$path,upperdir=$changes/upper,workdir=$changes/work" "$tag" "/new$path"
    fi
done </mounts

# The host's generators of units have no business here.
export SYSTEMD_GENERATOR_PATH=/nowhere
exec switch_root /new "$(cat /pid1)"
