// Speaks the protocol of workload.h, but counts steps: about a million for each millisecond.

mod storage {
    #[inline(never)]
    pub fn rebalance(steps: u64) {
        let mut state = 1u64;
        for _ in 0..steps {
            state = state.wrapping_mul(3).wrapping_add(1);
            unsafe { std::ptr::read_volatile(&state) };
        }
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        storage::rebalance(line.unwrap().parse::<u64>().unwrap() * 1_000_000);
        println!("ready");
    }
}
