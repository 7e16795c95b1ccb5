fn main() -> std::process::ExitCode {
    my_java::jvm().main()
}
