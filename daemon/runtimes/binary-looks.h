/* Which files hold a runtime. A look at one is quick beside reading its symbols and its unwind table, so it
 * can be taken as soon as the file is mapped. A zeroed set is empty. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/records/address-space.h"

typedef struct BinaryLook {
        const BinaryRuntime *runtime; /* or NULL */
        Buffer facts;
        ElfLayout layout;
} BinaryLook;

typedef struct BinaryLooks {
        IdMap by_file;
} BinaryLooks;

void binary_looks_deinit(BinaryLooks *looks);

/* These three give NULL if there is none to be had. A look is valid until the next is added. */
const BinaryLook *binary_looks_find(const BinaryLooks *looks, const MappedFile *file);
/* Of a file that thread `tid` has mapped. */
const BinaryLook *binary_looks_take(BinaryLooks *looks, Errands *errands, MappedFile *file, uint32_t tid);
/* From a file that has been read whole. */
const BinaryLook *binary_looks_learn(BinaryLooks *looks, MappedFile *file);

/* An address in the process, less the same in the file. */
uint64_t binary_look_bias(const BinaryLook *look, const LiveMapping *mapping);
