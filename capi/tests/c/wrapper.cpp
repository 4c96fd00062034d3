// Usage: wrapper BROKERS TOPIC. It uses librdkafka++ to copy a message in a transaction.
#include <cassert>
#include <iostream>
#include <memory>

#include <librdkafka/rdkafkacpp.h>

using namespace RdKafka;
using std::string;
using std::unique_ptr;

static const int PATIENCE_MS = 60000;
static string why;

static unique_ptr<Conf> configure(std::initializer_list<std::pair<string, string>> settings) {
    unique_ptr<Conf> conf(Conf::create(Conf::CONF_GLOBAL));
    for (const auto &setting : settings) assert(conf->set(setting.first, setting.second, why) == Conf::CONF_OK);
    return conf;
}

int main(int, char **argv) {
    const string brokers = argv[1], topic = argv[2];
    auto writing = configure({{"bootstrap.servers", brokers}, {"transactional.id", topic}});
    auto reading = configure({{"bootstrap.servers", brokers}, {"group.id", topic}, {"auto.offset.reset", "earliest"},
                              {"enable.auto.commit", "false"}});
    unique_ptr<Producer> producer(Producer::create(writing.get(), why));
    unique_ptr<KafkaConsumer> consumer(KafkaConsumer::create(reading.get(), why));
    assert(producer && consumer && !consumer->subscribe({topic}) && !producer->init_transactions(PATIENCE_MS));

    string value = "copy";
    std::vector<TopicPartition *> offsets;
    for (int round = 0; round < 2; round++) {
        assert(!producer->begin_transaction());
        assert(!producer->produce(topic, 0, Producer::RK_MSG_COPY, value.data(), value.size(), nullptr, 0, 0, nullptr));
        unique_ptr<ConsumerGroupMetadata> group(consumer->groupMetadata());
        if (round) assert(!producer->send_offsets_to_transaction(offsets, group.get(), PATIENCE_MS));
        assert(!producer->commit_transaction(PATIENCE_MS));

        unique_ptr<Message> message(consumer->consume(PATIENCE_MS));
        assert(!message->err());
        value = string(static_cast<char *>(message->payload()), message->len()) + " again";
        std::cout << message->offset() << " " << value << "\n";
        if (!round) offsets.push_back(TopicPartition::create(topic, 0, message->offset() + 1));
    }
    assert(!consumer->committed(offsets, PATIENCE_MS));
    Metadata *metadata;
    assert(!producer->metadata(true, nullptr, &metadata, PATIENCE_MS) && !consumer->close());
    std::cout << offsets[0]->offset() << " " << metadata->brokers()->size() << "\n";
    delete metadata;
    TopicPartition::destroy(offsets);
}
