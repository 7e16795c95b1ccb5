fn main() {
    cortado_build::link();
}
