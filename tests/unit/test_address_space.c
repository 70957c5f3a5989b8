#include "daemon/records/address-space.h"
#include "tests/unit/unit.h"

#define ADDRESSES 64

/* What each address shows, kept the obvious way. */
typedef struct Model {
        const MappingSource *source;
        uint64_t file_offset;
} Model;

static void assert_same(const LiveAddressSpace *space, const Model *model) {
        for (uint64_t address = 0; address < ADDRESSES; address++) {
                const LiveMapping *mapping = address_space_find(space, address);
                assert_ptr_equal(mapping ? mapping->source : NULL, model[address].source);
                if (mapping)
                        assert_int_equal(mapping->file_offset + address - mapping->start,
                                         model[address].file_offset);
        }
}

static void map_at_random(LiveAddressSpace *space, Model *model, uint64_t *seed) {
        _cleanup_(mapping_source_unrefp) MappingSource *source = mapping_source_new("file", NULL);
        MappingReport report = { .start = random_below(seed, ADDRESSES),
                                 .file_offset = random_below(seed, 1000) };

        report.end = report.start + random_below(seed, (uint32_t) (ADDRESSES - report.start) / 2 + 2);
        assert_int_equal(address_space_map(space, &report, source), 0);
        for (uint64_t address = report.start; address < report.end; address++)
                model[address] = (Model){ .source = source,
                                          .file_offset = report.file_offset + address - report.start };
}

static void each_address_shows_the_last_mapping_over_it(void **state) {
        for (uint64_t round = 0; round < 200; round++) {
                _cleanup_(address_space_deinit) LiveAddressSpace space = { 0 };
                Model model[ADDRESSES] = { 0 };
                uint64_t seed = round;

                for (int step = 0; step < 40; step++) {
                        map_at_random(&space, model, &seed);
                        assert_same(&space, model);
                }
        }
}

static void forked_copy_does_not_follow_its_parent(void **state) {
        _cleanup_(address_space_deinit) LiveAddressSpace parent = { 0 }, child = { 0 };
        Model parent_model[ADDRESSES] = { 0 }, child_model[ADDRESSES];
        uint64_t seed = 1;

        for (int step = 0; step < 40; step++) {
                if (step == 10) {
                        assert_int_equal(address_space_copy(&parent, &child), 0);
                        memcpy(child_model, parent_model, sizeof child_model);
                }
                map_at_random(&parent, parent_model, &seed);
        }
        address_space_deinit(&parent);
        assert_same(&child, child_model);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(each_address_shows_the_last_mapping_over_it),
                cmocka_unit_test(forked_copy_does_not_follow_its_parent),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
