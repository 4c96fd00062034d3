module pollka/peers/franz-go

go 1.26.0

require github.com/twmb/franz-go v1.22.5

require (
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/pierrec/lz4/v4 v4.1.34 // indirect
	github.com/twmb/franz-go/pkg/kmsg v1.15.3 // indirect
)
