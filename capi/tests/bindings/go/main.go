// Usage: go-binding BROKERS TOPIC. With confluent-kafka-go, it creates the topic and copies a message in a transaction.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(isSo bool, found any) {
	if !isSo {
		panic(found)
	}
}

func main() {
	brokers, topic := os.Args[1], os.Args[2]
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	admin := must(kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": brokers}))
	created := must(admin.CreateTopics(ctx, []kafka.TopicSpecification{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}))
	expect(created[0].Error.Code() == kafka.ErrNoError, created)

	producer := must(kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": brokers, "transactional.id": topic}))
	consumer := must(kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": brokers, "group.id": topic, "auto.offset.reset": "earliest", "enable.auto.commit": false,
	}))
	check(producer.InitTransactions(ctx))
	value := "copy"
	for round := range 2 {
		check(producer.BeginTransaction())
		check(producer.Produce(&kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic}, Value: []byte(value)}, nil))
		report := (<-producer.Events()).(*kafka.Message)
		check(report.TopicPartition.Error)
		if round == 0 {
			check(consumer.Subscribe(topic, nil))
		} else {
			offsets := []kafka.TopicPartition{{Topic: &topic, Offset: 1}}
			check(producer.SendOffsetsToTransaction(ctx, offsets, must(consumer.GetConsumerGroupMetadata())))
		}
		check(producer.CommitTransaction(ctx))
		value = string(must(consumer.ReadMessage(time.Minute)).Value) + " again"
	}
	committed := must(consumer.Committed(must(consumer.Assignment()), 60_000))
	expect(value == "copy again again" && committed[0].Offset == 1, committed)
	check(consumer.Close())
	producer.Close()
	deleted := must(admin.DeleteTopics(ctx, []string{topic}))
	expect(deleted[0].Error.Code() == kafka.ErrNoError, deleted)
	admin.Close()
	_, version := kafka.LibraryVersion()
	fmt.Println("confluent-kafka-go ran on", version)
}
