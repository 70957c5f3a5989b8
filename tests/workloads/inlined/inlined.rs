// As inlined.cpp.

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

const THREAD_CPU_CLOCK: i32 = 3;
const LONGEST_STEP_NS: i64 = 5_000_000;

struct Budget {
    left_ns: i64,
    read_ns: i64,
}

#[inline(never)]
fn lasts(budget: &mut Budget) -> bool {
    let mut time = [0; 2];
    unsafe { clock_gettime(THREAD_CPU_CLOCK, &mut time) };
    let now_ns = time[0] * 1_000_000_000 + time[1];
    if budget.read_ns != 0 {
        budget.left_ns -= LONGEST_STEP_NS.min(now_ns - budget.read_ns);
    }
    budget.read_ns = now_ns;
    budget.left_ns > 0
}

#[inline(always)]
fn mix(mut state: u64) {
    for _ in 0..1_000_000 {
        state = state.wrapping_mul(3).wrapping_add(1);
        unsafe { std::ptr::read_volatile(&state) };
    }
}

#[inline(always)]
fn parse() {
    mix(1); // parse calls mix
}

#[inline(always)]
fn scan() {
    mix(2); // scan calls mix
}

#[inline(always)]
fn pack() {
    mix(3); // pack calls mix
}

#[inline(never)]
fn serve(cpu_ns: i64) {
    let mut budgets = [5, 3, 2].map(|tenths| Budget { left_ns: cpu_ns / 10 * tenths, read_ns: 0 });
    while lasts(&mut budgets[0]) {
        parse(); // serve calls parse
    }
    while lasts(&mut budgets[1]) {
        scan(); // serve calls scan
    }
    while lasts(&mut budgets[2]) {
        pack(); // serve calls pack
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        serve(line.unwrap().parse::<i64>().unwrap() * 1_000_000);
        println!("ready");
    }
}
