fn main() {
    llmagent_hands::run_child_if_asked();
}
