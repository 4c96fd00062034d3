// The franz-go client of the benchmark: see ../README.md.
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var background = context.Background()

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func number(name string) int {
	return must(strconv.Atoi(os.Getenv(name)))
}

func values() [][]byte {
	return bytes.Split(bytes.TrimSpace(must(os.ReadFile(os.Getenv("VALUES")))), []byte("\n"))
}

// Idempotence, acks=all and checksums are its defaults.
func connect(options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(os.Getenv("BROKERS")))
	if ca := os.Getenv("CA"); ca != "" {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(must(os.ReadFile(ca)))
		options = append(options, kgo.DialTLSConfig(&tls.Config{RootCAs: roots}))
	}
	return must(kgo.NewClient(options...))
}

func producer() *kgo.Client {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(os.Getenv("TOPIC")),
		kgo.ProducerBatchMaxBytes(int32(number("BATCH_BYTES"))),
		kgo.ProducerLinger(time.Duration(number("LINGER_MS")) * time.Millisecond),
		kgo.ProducerBatchCompression(codecs[os.Getenv("CODEC")]),
		// The same limit as librdkafka's.
		kgo.MaxBufferedRecords(100_000),
	}
	if id := os.Getenv("TRANSACTIONAL_ID"); id != "" {
		options = append(options, kgo.TransactionalID(id))
	}
	return connect(options...)
}

func consumer() *kgo.Client {
	if group := os.Getenv("SHARE_GROUP"); group != "" {
		// Each poll acknowledges the records of the one before.
		return connect(
			kgo.ConsumeTopics(os.Getenv("TOPIC")),
			kgo.ShareGroup(group),
			// A fetch ahead finds every lock taken, and holds the acknowledgements back until it times out.
			kgo.MaxConcurrentFetches(0),
			kgo.ShareMaxRecords(int32(number("SHARE_RECORDS"))),
			kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) { check(results.Error()) }),
			kgo.FetchMaxBytes(int32(number("FETCH_BYTES"))),
		)
	}
	options := []kgo.Opt{
		kgo.ConsumeTopics(os.Getenv("TOPIC")),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(int32(number("FETCH_BYTES"))),
		kgo.FetchMaxPartitionBytes(int32(number("FETCH_BYTES"))),
	}
	if group := os.Getenv("GROUP"); group != "" {
		options = append(options, kgo.ConsumerGroup(group))
	}
	return connect(options...)
}

func produce(records int) {
	client, all, isKeyed := producer(), values(), os.Getenv("KEYED") != ""
	// Records are reused, to spare the garbage collector.
	pool := sync.Pool{New: func() any { return new(kgo.Record) }}
	stored := 0
	count := func(record *kgo.Record, err error) {
		check(err)
		stored++
		pool.Put(record)
	}
	step, isTransactional := records, os.Getenv("TRANSACTIONAL_ID") != ""
	if isTransactional {
		step = number("COMMIT_RECORDS")
	}
	for first := 0; first < records; first += step {
		if isTransactional {
			check(client.BeginTransaction())
		}
		for index := first; index < min(first+step, records); index++ {
			record := pool.Get().(*kgo.Record)
			record.Value, record.Timestamp = all[index%len(all)], time.Time{}
			if isKeyed {
				record.Key = binary.BigEndian.AppendUint64(record.Key[:0], uint64(index))
			}
			client.Produce(background, record, count)
		}
		check(client.Flush(background))
		if isTransactional {
			check(client.EndTransaction(background, kgo.TryCommit))
		}
	}
	if stored != records {
		log.Fatalf("%d of %d records were stored", stored, records)
	}
}

func consume(records int) {
	client, count, total := consumer(), 0, 0
	for count < records {
		fetches := client.PollFetches(background)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			count++
			total += len(record.Value)
		})
	}
	if os.Getenv("GROUP") != "" {
		check(client.CommitUncommittedOffsets(background))
	}
	if os.Getenv("SHARE_GROUP") != "" {
		client.MarkAcks(kgo.AckAccept)
		check(client.FlushAcks(background))
	}
	fmt.Println(total)
}

func latency(records int) {
	sender, reader, value := producer(), consumer(), values()[0]
	output, reports := bufio.NewWriter(os.Stdout), make(chan error, 1)
	for range records {
		start := time.Now()
		sender.Produce(background, kgo.SliceRecord(value), func(_ *kgo.Record, err error) { reports <- err })
		check(reader.PollFetches(background).Err())
		fmt.Fprintln(output, time.Since(start).Nanoseconds())
		check(<-reports)
	}
	check(output.Flush())
}

func main() {
	modes := map[string]func(int){"produce": produce, "consume": consume, "latency": latency}
	modes[os.Args[1]](number("RECORDS"))
}
