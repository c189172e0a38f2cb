package fileoption

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/schema"
)

// Table holds every option. It must not be changed.
var Table = slices.Concat(withFlags, ofLoads, ofSpark, alreadyMet)

var skipOrKeep = []string{"skip", "keep"}

// withFlags are the options that are fields of delta.FileOptions.
var withFlags = []Option{
	{
		Name: "format", Aliases: []string{"inputFormat"}, Choices: []string{"csv", "tsv", "json", "jsonl", "parquet", "arrow", "text", "binaryFile"},
		Flag: "input-format", Usage: "`format` of the files: csv, tsv, json, jsonl, parquet, arrow, text, binaryFile",
		reader: text(func(o *options, v string) { o.Format = sniff.Format(strings.ToLower(v)) }),
	},
	{
		Name: "schemaHints", Advice: deltaerr.FileSchema,
		Flag: "schema", Usage: "`types` of some or all columns, as in 'zip string, price decimal(9,2)'",
		reader: columns(func(o *options, s schema.Schema) { o.Schema = s }),
	},
	{
		Name: "encoding", Aliases: []string{"charset"}, Advice: deltaerr.Encoding,
		Flag: "encoding", Usage: "`name` of the text's encoding if it is not UTF-8, such as windows-1252",
		reader: text(func(o *options, v string) { o.Encoding = v }),
	},
	{
		Name: "sep", Aliases: []string{"delimiter"}, Advice: deltaerr.Delimiter,
		Flag: "delimiter", Usage: "`characters` between fields, or tab",
		reader: text(func(o *options, v string) { o.Delimiter = v }),
	},
	{
		Name: "decimalMark", Advice: deltaerr.DecimalMark,
		Flag: "decimal-mark", Usage: "`character` before a fraction: . or ,",
		reader: text(func(o *options, v string) { o.DecimalMark = v }),
	},
	{
		Name: "dateFormat", Advice: deltaerr.DateFormat,
		Flag: "date-format", Usage: "`pattern` that orders day, month and year, such as dd/MM/yyyy, or serial",
		reader: text(func(o *options, v string) { o.DateFormat = v }),
	},
	{
		Name: "nullValue", Aliases: []string{"null"}, Advice: deltaerr.Nulls,
		Flag: "null", Usage: "more `text` that means NULL; may be repeated",
		reader: list(func(o *options) *[]string { return &o.Nulls }),
	},
	{
		Name: "unit", Advice: deltaerr.Units,
		Flag: "unit", Usage: "`text` to drop from beside numbers, such as $ or kg; may be repeated",
		reader: list(func(o *options) *[]string { return &o.Units }),
	},
	{
		Name: "headerLine", Advice: deltaerr.HeaderLine,
		Flag: "header-line", Usage: "`number` of the header's line; those above it are skipped",
		reader: number(func(o *options, n int) { o.HeaderLine = n }),
	},
	{
		Name: "noHeader", Advice: deltaerr.NoHeader,
		Flag: "no-header", Usage: "there is no header; take the names from the schema or the table",
		reader: onOff(func(o *options, on bool) { o.NoHeader = on }),
	},
	{
		Name: "noQuotes", Advice: deltaerr.NoQuotes,
		Flag: "no-quotes", Usage: "read quotes as any other character",
		reader: onOff(func(o *options, on bool) { o.NoQuotes = on }),
	},
	{
		Name: "escape",
		Flag: "escape", Usage: "`character` before a quote within quotes, such as \" or \\",
		reader: text(func(o *options, v string) { o.Escape = v }),
	},
	{
		Name: "multiLine", Advice: deltaerr.Multiline,
		Flag: "multiline", Usage: "take quoted text for one value even if its lines look like rows",
		reader: onOff(func(o *options, on bool) { o.Multiline = on }),
	},
	{
		Name: "trim",
		Flag: "trim", Usage: "drop the spaces around text",
		reader: onOff(func(o *options, on bool) { o.Trim = on }),
	},
	{
		Name: "padRows", Advice: deltaerr.PadRows,
		Flag: "pad-rows", Usage: "read the fields that a short row lacks as NULL",
		reader: onOff(func(o *options, on bool) { o.PadRows = on }),
	},
	{
		Name: "totals", Advice: deltaerr.Totals, Choices: skipOrKeep,
		Flag: "totals", Usage: "`choice` for a last row that looks like totals: skip or keep",
		reader: text(func(o *options, v string) { o.Totals = v }),
	},
	{
		Name: "unitsRow", Advice: deltaerr.UnitsRow, Choices: skipOrKeep,
		Flag: "units-row", Usage: "`choice` for a row of units below the header: skip or keep",
		reader: text(func(o *options, v string) { o.UnitsRow = v }),
	},
	{
		Name: "repeatedHeaders", Advice: deltaerr.RepeatedHeaders, Choices: skipOrKeep,
		Flag: "repeated-headers", Usage: "`choice` for rows that repeat the header: skip or keep",
		reader: text(func(o *options, v string) { o.RepeatedHeaders = v }),
	},
}

// ofLoads are the options whose flags apply to other sources than files too.
var ofLoads = []Option{
	{Name: "cleanNames", Advice: deltaerr.CleanNames, reader: onOff(func(o *options, on bool) { o.CleanNames = on })},
}

// ofSpark are the other options of Spark and Databricks that change what is read.
var ofSpark = []Option{
	{Name: "schema", reader: columns(func(o *options, s schema.Schema) { o.Columns = s })},
	{Name: "enforceSchema", reader: onOff(setEnforceSchema)},
	{Name: "inferSchema", reader: onOff(func(o *options, on bool) { o.CSVAsText = !on })},
	{Name: "inferColumnTypes", reader: onOff(func(o *options, on bool) { o.ColumnsAsText = !on })},
	{Name: "primitivesAsString", reader: onOff(func(o *options, on bool) { o.ScalarsAsText = on })},
	{Name: "mode", reader: mode},

	{Name: "header", reader: onOff(setHeader)},
	{Name: "skipRows", reader: number(func(o *options, n int) { o.SkipRows = n })},
	{Name: "quote", reader: text(setQuote)},
	{Name: "comment", reader: text(func(o *options, v string) { o.Comment = strings.Trim(v, "\x00") })},
	{Name: "lineSep", reader: text(func(o *options, v string) { o.LineSeparator = v })},
	{Name: "wholeText", reader: onOff(func(o *options, on bool) { o.WholeText = on })},
	{Name: "ignoreLeadingWhiteSpace", reader: onOff(func(o *options, on bool) { o.TrimLeft = on })},
	{Name: "ignoreTrailingWhiteSpace", reader: onOff(func(o *options, on bool) { o.TrimRight = on })},
	{Name: "timestampFormat", reader: text(addTimestampFormat)},
	{Name: "timestampNTZFormat", reader: text(addTimestampFormat)},
	{Name: "timeZone", reader: text(func(o *options, v string) { o.TimeZone = v })},

	{Name: "pathGlobFilter", Aliases: []string{"fileNamePattern"}, reader: text(func(o *options, v string) { o.NamePattern = v })},
	{Name: "recursiveFileLookup", reader: onOff(setRecursive)},
	{Name: "basePath", reader: text(func(o *options, v string) { o.BasePath = v })},
	{Name: "modifiedAfter", reader: text(func(o *options, v string) { o.ModifiedAfter = v })},
	{Name: "modifiedBefore", reader: text(func(o *options, v string) { o.ModifiedBefore = v })},
}

func setHeader(o *options, on bool) {
	o.NoHeader = !on
	if on {
		o.HeaderLine = max(o.HeaderLine, 1)
	}
}

// setQuote takes the two ways in which Spark is told that there is none.
func setQuote(o *options, quote string) {
	if quote == "" || quote == "\x00" {
		o.NoQuotes = true
	} else {
		o.Quote = quote
	}
}

func setEnforceSchema(o *options, on bool) {
	o.Pairing = sniff.ByName
	if on {
		o.Pairing = sniff.ByPosition
	}
}

func setRecursive(o *options, on bool) {
	o.Folders = fileformat.OnlyPartitions
	if on {
		o.Folders = fileformat.NoPartitions
	}
}

func addTimestampFormat(o *options, pattern string) {
	o.TimestampFormats = append(slices.Clip(o.TimestampFormats), pattern)
}

// alreadyMet are the options of Spark and Databricks that ask for what we do anyway.
var alreadyMet = []Option{
	// Every row of every file is looked at, and a file's name gives its compression.
	{Name: "mergeSchema", reader: anyValue},
	{Name: "samplingRatio", reader: anyValue},
	{Name: "compression", reader: anyValue},
	{Name: "maxColumns", reader: anyValue},
	{Name: "maxCharsPerColumn", reader: anyValue},

	{Name: "schemaEvolutionMode", reader: only("none")},
	{Name: "ignoreCorruptFiles", reader: only("false")},
	{Name: "ignoreMissingFiles", reader: only("false")},
	{Name: "readerCaseSensitive", reader: only("false")},
	{Name: "locale", reader: only("en-US")},
	{Name: "emptyValue", reader: only("")},
	{Name: "nanValue", reader: only("NaN")},
	{Name: "positiveInf", reader: only("Inf")},
	{Name: "negativeInf", reader: only("-Inf")},
	{Name: "preferDate", reader: only("true")},
	{Name: "inferTimestamp", reader: only("true")},
	{Name: "prefersDecimal", reader: only("false")},
	{Name: "dropFieldIfAllNull", reader: only("true")},
	{Name: "allowNonNumericNumbers", reader: only("true")},
	{Name: "allowComments", reader: only("false")},
	{Name: "allowSingleQuotes", reader: only("false")},
	{Name: "allowUnquotedFieldNames", reader: only("false")},
	{Name: "allowNumericLeadingZeros", reader: only("false")},
	{Name: "allowBackslashEscapingAnyCharacter", reader: only("false")},
	{Name: "datetimeRebaseMode", reader: only("CORRECTED")},
	{Name: "int96RebaseMode", reader: only("CORRECTED")},
}

// refusal returns what to do in place of an option that Spark or Databricks has and we
// lack. The name is in lower case.
func refusal(name string) (instead string, ok bool) {
	switch name {
	case "rescueddatacolumn", "badrecordspath", "columnnameofcorruptrecord":
		return "read the columns as strings, and find the bad values with try_cast", true
	case "singlevariantcolumn":
		return "read the files as text, and call parse_json", true
	case "partitioncolumns":
		return "every folder such as day=2024-01-31 gives a column, unless recursiveFileLookup is true", true
	case "unescapedquotehandling", "chartoescapequoteescaping", "allowunquotedcontrolchars", "enabledatetimeparsingfallback", "usestrictglobber":
		return "leave it out", true
	}
	hasPart := func(part string) bool { return strings.Contains(name, part) }
	if slices.ContainsFunc([]string{"secret", "password", "token", "credential", "accesskey", "access.key", "account.key", "fs."}, hasPart) {
		return "a store takes its settings and credentials from the environment", true
	}
	if strings.HasPrefix(name, "cloudfiles.") {
		return "each query reads all the files; modifiedAfter chooses the new ones", true
	}
	return "", false
}
