#include "daemon/capture/sampler/return-probe-layout.h"

#include <bpf/btf.h>
#include <limits.h>

#include "common/base/macro.h"

/* It looks into members that have no name, too. */
static bool find_in_type(const struct btf *btf, uint32_t id, const char *name, __u32 *ret_offset) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
                const struct btf_member *member = &btf_members(type)[i];
                __u32 inner = 0;
                if (member->name_off == 0 ? find_in_type(btf, member->type, name, &inner)
                                          : streq(btf__name_by_offset(btf, member->name_off), name)) {
                        *ret_offset = btf_member_bit_offset(type, i) / CHAR_BIT + inner;
                        return true;
                }
        }
        return false;
}

static bool find_member(const struct btf *btf, const char *structure, const char *name, __u32 *ret_offset) {
        int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
        return id >= 0 && find_in_type(btf, (uint32_t) id, name, ret_offset);
}

struct return_probe_layout return_probe_layout_find(void) {
        struct btf *btf = btf__load_vmlinux_btf();
        struct return_probe_layout layout = { 0 };

        layout.is_known = btf && find_member(btf, "uprobe_task", "return_instances", &layout.calls) &&
                          find_member(btf, "uprobe_task", "xol_vaddr", &layout.slot) &&
                          find_member(btf, "uprobe_task", "vaddr", &layout.probed_pc) &&
                          find_member(btf, "return_instance", "stack", &layout.sp) &&
                          find_member(btf, "return_instance", "orig_ret_vaddr", &layout.return_address) &&
                          find_member(btf, "return_instance", "next", &layout.next) &&
                          find_member(btf, "xol_area", "vaddr", &layout.trampoline);
        btf__free(btf);
        return layout;
}
