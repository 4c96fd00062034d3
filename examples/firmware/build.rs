fn main() {
    let built_at = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    println!("cargo::rustc-env=BUILT_AT_UNIX_S={built_at}");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
}
