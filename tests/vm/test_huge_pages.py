"""Code that is moved to the kernel's reserved huge pages keeps its names."""

import pytest

from harness import folded, workloads

pytestmark = [pytest.mark.vm, pytest.mark.any_kernel]

FLAGS = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
ALIGNED = ("-shared", "-fPIC", "-s", "-Wl,-z,separate-code,-z,max-page-size=0x200000")


@pytest.mark.parametrize("how", ["hugetlb", "/tmp/huge/text"], ids=["anonymous", "hugetlbfs"])
def test_library_on_a_huge_page_keeps_names_and_callers(vm, how):
    workloads.compile_to(vm.share, "mover", flags=FLAGS, sanitize=False)
    workloads.compile_to(vm.share, "moved_library", flags=(*FLAGS, *ALIGNED), sanitize=False)
    result = vm.run(f"""
        cp "$SHARE"/{{mover,moved_library}} /opt/
        mkdir -p /tmp/huge; mount -t hugetlbfs none /tmp/huge
        trap 'umount -l /tmp/huge; echo 0 >/proc/sys/vm/nr_hugepages' EXIT
        echo 2 >/proc/sys/vm/nr_hugepages
        echo 2000 | tracectl record --format folded -o - -- mover {how} /opt/moved_library
    """)

    assert folded.parse(result.stdout).percent("mover!main", "moved_library!plugin_run") > 70
