// The franz-go client of the benchmark: see ../README.md.
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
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

// The lines of a file, in turn and without end.
type lines struct {
	all   [][]byte
	index int
}

// With no file, each line is nil.
func linesOf(variable string) *lines {
	file := os.Getenv(variable)
	if file == "" {
		return &lines{all: [][]byte{nil}}
	}
	return &lines{all: bytes.Split(bytes.TrimSpace(must(os.ReadFile(file))), []byte("\n"))}
}

func (l *lines) next() []byte {
	if l.index == len(l.all) {
		l.index = 0
	}
	l.index++
	return l.all[l.index-1]
}

func headers() (all []kgo.RecordHeader) {
	for header := range strings.SplitSeq(os.Getenv("HEADERS"), ",") {
		if name, value, found := strings.Cut(header, "="); found {
			all = append(all, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	return all
}

// Idempotence, acks=all, murmur2 and checksums are its defaults.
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
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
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

// A producer, with what it sends and a count of its reports.
type sender struct {
	*kgo.Client
	keys, values *lines
	headers      []kgo.RecordHeader
	// Records are reused, to spare the garbage collector.
	pool     sync.Pool
	onReport func(*kgo.Record, error)
	stored   int
}

func newSender() *sender {
	s := &sender{Client: producer(), keys: linesOf("KEYS"), values: linesOf("VALUES"), headers: headers()}
	s.pool.New = func() any { return &kgo.Record{Headers: s.headers} }
	s.onReport = func(record *kgo.Record, err error) {
		check(err)
		s.stored++
		s.pool.Put(record)
	}
	return s
}

func (s *sender) send() {
	record := s.pool.Get().(*kgo.Record)
	record.Key, record.Value, record.Timestamp = s.keys.next(), s.values.next(), time.Time{}
	s.Produce(background, record, s.onReport)
}

// Waits for every report, and fails unless there have been so many.
func (s *sender) await(records int) {
	check(s.Flush(background))
	if s.stored != records {
		log.Fatalf("%d of %d records were stored", s.stored, records)
	}
}

func produce(records int) {
	client, step, isTransactional := newSender(), records, os.Getenv("TRANSACTIONAL_ID") != ""
	if isTransactional {
		step = number("COMMIT_RECORDS")
	}
	for first := 0; first < records; first += step {
		if isTransactional {
			check(client.BeginTransaction())
		}
		end := min(first+step, records)
		for range end - first {
			client.send()
		}
		client.await(end)
		if isTransactional {
			check(client.EndTransaction(background, kgo.TryCommit))
		}
	}
}

// User and system time of all threads.
func cpuNs() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func paced(records int) {
	client, interval := newSender(), time.Second/time.Duration(number("RATE"))
	client.send()
	client.await(1)
	start, startCPUNs := time.Now(), cpuNs()
	for index := 1; index < records; index++ {
		time.Sleep(time.Until(start.Add(time.Duration(index) * interval)))
		client.send()
	}
	client.await(records)
	fmt.Println(cpuNs() - startCPUNs)
}

func consume(records int) {
	client, count, total := consumer(), 0, 0
	for count < records {
		fetches := client.PollFetches(background)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			count++
			total += len(record.Value)
			for _, header := range record.Headers {
				total += len(header.Value)
			}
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
	writer, reader, keys, values := producer(), consumer(), linesOf("KEYS"), linesOf("VALUES")
	output, reports := bufio.NewWriter(os.Stdout), make(chan error, 1)
	for range records {
		start := time.Now()
		record := kgo.KeySliceRecord(keys.next(), values.next())
		writer.Produce(background, record, func(_ *kgo.Record, err error) { reports <- err })
		check(reader.PollFetches(background).Err())
		fmt.Fprintln(output, time.Since(start).Nanoseconds())
		check(<-reports)
	}
	check(output.Flush())
}

func main() {
	modes := map[string]func(int){"produce": produce, "paced": paced, "consume": consume, "latency": latency}
	modes[os.Args[1]](number("RECORDS"))
}
