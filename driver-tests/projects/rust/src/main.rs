extern "C" {
    fn shifted() -> i32;
}

fn main() {
    // SAFETY: it takes nothing and touches only its own buffer.
    println!("{}", unsafe { shifted() });
}
