//! Gives the shared library a soname, so that programs record its name and not the path that they were linked with.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_unix = std::env::var_os("CARGO_CFG_UNIX").is_some();
    if std::env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libspirula_capi.dylib");
    } else if is_unix {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libspirula_capi.so");
    }
}
