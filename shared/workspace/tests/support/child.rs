fn main() {
    llmagent_workspace::run_child_if_asked();
}
