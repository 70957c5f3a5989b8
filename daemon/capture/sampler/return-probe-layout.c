#include "daemon/capture/sampler/return-probe-layout.h"

#include <bpf/btf.h>
#include <limits.h>

#include "common/base/macro.h"

static bool find_member(const struct btf *btf, const char *structure, const char *name, __u32 *ret_offset) {
        int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
        if (id < 0)
                return false;

        const struct btf_type *type = btf__type_by_id(btf, (uint32_t) id);
        for (uint32_t i = 0; i < btf_vlen(type); i++)
                if (streq(btf__name_by_offset(btf, btf_members(type)[i].name_off), name)) {
                        *ret_offset = btf_member_bit_offset(type, i) / CHAR_BIT;
                        return true;
                }
        return false;
}

struct return_probe_layout return_probe_layout_find(void) {
        struct btf *btf = btf__load_vmlinux_btf();
        struct return_probe_layout layout = { 0 };

        layout.is_known = btf && find_member(btf, "uprobe_task", "return_instances", &layout.calls) &&
                          find_member(btf, "return_instance", "stack", &layout.sp) &&
                          find_member(btf, "return_instance", "orig_ret_vaddr", &layout.return_address) &&
                          find_member(btf, "return_instance", "next", &layout.next) &&
                          find_member(btf, "xol_area", "vaddr", &layout.trampoline);
        btf__free(btf);
        return layout;
}
