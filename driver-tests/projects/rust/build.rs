fn main() {
    cc::Build::new().file("shift.c").opt_level(2).compile("shift");
}
