# Builds pollka as librdkafka: `make`, then `make install PREFIX=DIR`.
PREFIX ?= /usr/local
CARGO_TARGET_DIR ?= ../target
BUILD ?= $(CARGO_TARGET_DIR)/capi
CFLAGS ?= -O2 -Wall -Wextra
LDFLAGS ?= -Wl,--strip-debug
NM ?= nm
OBJCOPY ?= objcopy
# The Rust part. Name another to link what is already built.
ARCHIVE ?= $(CARGO_TARGET_DIR)/release/libpollka_capi.a

SYSTEM_LIBS = -lssl -lcrypto -lpthread -ldl -lm
HEADERS = $(wildcard include/librdkafka/*.h)
# The release of librdkafka whose interface this is.
VERSION = 2.14.1

all: $(BUILD)/librdkafka.so.1 $(BUILD)/librdkafka.a

# One crate type alone, or Cargo would skip link-time optimisation.
$(CARGO_TARGET_DIR)/release/libpollka_capi.a: always
	cargo rustc --release --locked --package pollka-capi --lib --crate-type staticlib --target-dir $(CARGO_TARGET_DIR)

$(BUILD)/variadic.o: src/variadic.c $(HEADERS)
	mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -fPIC -Iinclude -c -o $@ $<

$(BUILD)/librdkafka.so.1: $(BUILD)/variadic.o $(ARCHIVE) exports.map
	$(CC) -shared $(LDFLAGS) -o $@ -Wl,-soname,librdkafka.so.1,--version-script=exports.map,--gc-sections,-z,defs \
	  $$($(NM) --quiet -g $(ARCHIVE) 2>/dev/null | sed -nE 's/.* T ((rd_kafka|pollka)_.*)/-Wl,-u,\1/p') $< $(ARCHIVE) $(SYSTEM_LIBS)

# Rust's objects carry bitcode, and ar would leave them out of its index if its LLVM plugin were too old for that.
$(BUILD)/librdkafka.a: $(BUILD)/variadic.o $(ARCHIVE)
	$(OBJCOPY) --strip-debug -R .llvmbc -R .llvmcmd $(ARCHIVE) $@
	$(AR) rs $@ $<

install: all
	install -d '$(DESTDIR)$(PREFIX)/lib/pkgconfig' '$(DESTDIR)$(PREFIX)/include/librdkafka'
	install -m 755 $(BUILD)/librdkafka.so.1 '$(DESTDIR)$(PREFIX)/lib'
	install -m 644 $(BUILD)/librdkafka.a '$(DESTDIR)$(PREFIX)/lib'
	ln -sf librdkafka.so.1 '$(DESTDIR)$(PREFIX)/lib/librdkafka.so'
	install -m 644 $(HEADERS) '$(DESTDIR)$(PREFIX)/include/librdkafka'
	printf '%s\n' 'prefix=$(PREFIX)' '' 'Name: rdkafka' "Description: librdkafka's C interface on pollka" \
	  'Version: $(VERSION)' 'Cflags: -I$${prefix}/include' 'Libs: -L$${prefix}/lib -lrdkafka' \
	  'Libs.private: $(SYSTEM_LIBS)' >'$(DESTDIR)$(PREFIX)/lib/pkgconfig/rdkafka.pc'

.PHONY: all always install
