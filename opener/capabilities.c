#include "opener/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

Capabilities capabilities_get(void) {
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = { 0 };

        (void) syscall(SYS_capget, &header, halves);
        return (Capabilities){ .effective = (uint64_t) halves[1].effective << 32 | halves[0].effective,
                               .permitted = (uint64_t) halves[1].permitted << 32 | halves[0].permitted,
                               .inheritable =
                                       (uint64_t) halves[1].inheritable << 32 | halves[0].inheritable };
}

int capabilities_set(Capabilities capabilities) {
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];

        for (unsigned half = 0; half < ELEMENTSOF(halves); half++)
                halves[half] = (struct __user_cap_data_struct){
                        .effective = (uint32_t) (capabilities.effective >> 32 * half),
                        .permitted = (uint32_t) (capabilities.permitted >> 32 * half),
                        .inheritable = (uint32_t) (capabilities.inheritable >> 32 * half)
                };
        return syscall(SYS_capset, &header, halves) < 0 ? negative_errno() : 0;
}

int capabilities_drop(uint64_t unwanted) {
        Capabilities held = capabilities_get();

        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
                return negative_errno();
        return capabilities_set((Capabilities){ .effective = held.effective & ~unwanted,
                                                .permitted = held.permitted & ~unwanted,
                                                .inheritable = held.inheritable & ~unwanted });
}
