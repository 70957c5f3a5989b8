#include "daemon/symbols/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/base/io.h"

bool vdso_is_like_ours(const MappingReport *report) {
        return report->inode == 0 && streq(report->path, "[vdso]") && report->start > UINT32_MAX;
}

int vdso_copy_to_file(void) {
        const Elf64_Ehdr *image = (const void *) getauxval(AT_SYSINFO_EHDR);
        if (!image)
                return -ENOENT;

        _cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);
        if (fd < 0)
                return negative_errno();

        /* The section headers come last. */
        int r = write_all(fd, image, image->e_shoff + (size_t) image->e_shnum * image->e_shentsize);
        return r < 0 ? r : TAKE_FD(fd);
}
