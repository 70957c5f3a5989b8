#include "daemon/process/process-table.h"
#include "daemon/recorder/pipeline.h"
#include "tests/unit/unit.h"

/* A store that was flushed to the earlier time would claim a window that the chunker has not written. */
static void pipeline_never_reports_less_than_it_has_handed_on(void **state) {
        Totals totals = { 0 };
        Services services = { .totals = &totals };
        Runtimes *runtimes;
        Chunker *chunker;
        Pipeline *pipeline;

        assert_int_equal(workers_new(&services.workers), 0);
        assert_int_equal(mapped_files_new(services.workers, NULL, NULL, &services.files), 0);
        assert_int_equal(runtimes_new(services.workers, &(RuntimesOptions){ 0 }, NULL, &runtimes), 0);
        assert_int_equal(chunker_new(&(ChunkerOptions){ .totals = &totals }, &chunker), 0);
        assert_int_equal(pipeline_new(&services, runtimes, chunker, NS_PER_SEC, &pipeline), 0);

        assert_int_equal(pipeline_advance(pipeline, 300 * NS_PER_MS), 300 * NS_PER_MS);
        assert_int_equal(pipeline_advance(pipeline, 100 * NS_PER_MS), 300 * NS_PER_MS);
        assert_int_equal(pipeline_advance(pipeline, 400 * NS_PER_MS), 400 * NS_PER_MS);

        pipeline_free(pipeline);
        chunker_free(chunker);
        runtimes_free(runtimes);
        assert_true(workers_free(services.workers));
        mapped_files_free(services.files);
}

static void unknown_process_that_is_gone_and_whose_sample_has_no_name_is_called_exited(void **state) {
        _cleanup_(process_table_deinit) ProcessTable table = { 0 };
        const CapturedRecord sample = { .kind = RECORD_SAMPLE, .pid = 7, .tid = 7 };
        LiveProcess *process;

        assert_int_equal(process_table_get_sampled(&table, &sample, &process), 0);
        assert_string_equal(process->name.text, "[exited]");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(pipeline_never_reports_less_than_it_has_handed_on),
                cmocka_unit_test(unknown_process_that_is_gone_and_whose_sample_has_no_name_is_called_exited),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
