package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/kafka"
	"github.com/deltastore/deltastore/internal/terminal"
)

// Secrets come from the environment, since other users can see a command line.
const (
	kafkaUserVariable        = "DELTACTL_KAFKA_USER"
	kafkaPasswordVariable    = "DELTACTL_KAFKA_PASSWORD"
	registryUserVariable     = "DELTACTL_REGISTRY_USER"
	registryPasswordVariable = "DELTACTL_REGISTRY_PASSWORD"
)

type kafkaFlags struct {
	options           kafka.Options
	start             string
	useTLS            bool
	caFile            string
	certFile, keyFile string
}

func kafkaKind() sourceKind {
	return sourceKind{
		name:      "a Kafka topic",
		schemes:   []string{"kafka"},
		flags:     new(kafkaFlags),
		takesKey:  true,
		alsoTakes: []string{"--schema", "--clean-names", "--date-format", "--decimal-mark", "--null", "--unit"},
	}
}

func (k *kafkaFlags) addFlags(flags *pflag.FlagSet) {
	o := &k.options
	flags.StringVar(&k.start, "start", "earliest", "Kafka: `where` the first run starts: earliest, latest or a time")
	flags.StringVar(&o.Registry.URL, "schema-registry", "", "Kafka: read Avro, with the schemas at this `URL`")
	flags.StringVar(&o.Columns.Key, "key-column", "", "Kafka: store each record's key in this `column`")
	flags.StringVar(&o.Columns.Partition, "partition-column", "", "Kafka: store its partition in this `column`")
	flags.StringVar(&o.Columns.Offset, "offset-column", "", "Kafka: store its offset in this `column`")
	flags.StringVar(&o.Columns.Time, "time-column", "", "Kafka: store its time in this `column`")
	flags.BoolVar(&o.SkipTombstones, "skip-tombstones", false, "Kafka: with --on, let a record with no value delete nothing")
	flags.BoolVar(&o.SkipLost, "skip-lost", false, "Kafka: go on though offsets were lost, as to retention")
	flags.StringVar(&o.SASL, "sasl", "", "Kafka: log in by this `mechanism`: plain, scram-sha-256 or scram-sha-512")
	flags.BoolVar(&k.useTLS, "tls", false, "Kafka: encrypt the connections")
	flags.StringVar(&k.caFile, "tls-ca", "", "Kafka: trust the certificates in this PEM `file`; implies --tls")
	flags.StringVar(&k.certFile, "tls-cert", "", "Kafka: show the client certificate in this PEM `file`; implies --tls")
	flags.StringVar(&k.keyFile, "tls-key", "", "Kafka: the PEM `file` of its private key, if that is apart")
}

func (k *kafkaFlags) open(_ context.Context, location string, c *ingestCommand) (ingest.Source, error) {
	o := &k.options
	_, address, _ := strings.Cut(location, "://")
	if strings.ContainsAny(address, "@?") {
		return nil, usagef("a topic's URL takes no user, password or parameters; pass --sasl, and set %s and %s", kafkaUserVariable, kafkaPasswordVariable)
	}
	brokers, topic, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/")
	if brokers == "" || topic == "" {
		return nil, usagef("give a topic as kafka://HOST[:PORT][,HOST[:PORT]]/TOPIC")
	}
	o.Brokers = strings.Split(brokers, ",")
	o.Topic = topic
	o.JSON = c.input.options
	o.JSON.Stdin = nil
	if err := k.setStart(c.app); err != nil {
		return nil, err
	}
	if err := k.setLogins(); err != nil {
		return nil, err
	}
	if err := k.setTLS(); err != nil {
		return nil, err
	}
	return kafka.New(*o)
}

func (k *kafkaFlags) setStart(a *app) (err error) {
	switch strings.ToLower(k.start) {
	case "earliest":
	case "latest":
		k.options.StartAtEnd = true
	default:
		k.options.StartAt, err = terminal.ParseTime(k.start, a.zone)
	}
	if err != nil {
		return usagef("--start is %q; give earliest, latest, or a time such as '2024-03-01 12:00:00'", k.start)
	}
	return nil
}

func (k *kafkaFlags) setLogins() error {
	o := &k.options
	o.Registry.User = os.Getenv(registryUserVariable)
	o.Registry.Password = os.Getenv(registryPasswordVariable)
	o.User = os.Getenv(kafkaUserVariable)
	o.Password = os.Getenv(kafkaPasswordVariable)
	if o.SASL != "" && (o.User == "" || o.Password == "") {
		return usagef("--sasl needs a user and a password in the environment, as %s and %s", kafkaUserVariable, kafkaPasswordVariable)
	}
	return nil
}

func (k *kafkaFlags) setTLS() error {
	if k.keyFile != "" && k.certFile == "" {
		return usagef("--tls-key needs --tls-cert")
	}
	if !k.useTLS && k.caFile == "" && k.certFile == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if k.certFile != "" {
		pair, err := tls.LoadX509KeyPair(k.certFile, cmp.Or(k.keyFile, k.certFile))
		if err != nil {
			return fmt.Errorf("reading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	k.options.TLS = config
	k.options.Registry.TLS = config.Clone()
	if k.caFile == "" {
		return nil
	}
	authorities, err := os.ReadFile(k.caFile)
	if err != nil {
		return fmt.Errorf("reading --tls-ca: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return usagef("%s has no certificate in the PEM format", k.caFile)
	}
	// A hosted cluster often has an authority of its own, and a registry with a public one.
	forRegistry, err := x509.SystemCertPool()
	if err != nil {
		forRegistry = x509.NewCertPool()
	}
	forRegistry.AppendCertsFromPEM(authorities)
	k.options.Registry.TLS.RootCAs = forRegistry
	return nil
}
