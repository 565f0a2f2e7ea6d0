"""All that an assistant's SQL may be made of. It is the same list on every warehouse.

A function is here only if it computes from its arguments. None takes SQL, a path, an address or
the name of a table, a setting or a sequence.
"""


def _words(*groups: str) -> frozenset[str]:
    return frozenset(word for group in groups for word in group.split())


FUNCTIONS = _words(
    # Aggregates and windows
    """count count_if countif sum avg min max median mode stddev stddev_pop stddev_samp variance
    var_pop var_samp corr covar_pop covar_samp percentile percentile_cont percentile_disc quantile
    quantile_cont quantile_disc approx_count_distinct approx_percentile approx_quantiles bool_and
    bool_or booland_agg boolor_agg logical_and logical_or every any_value min_by max_by arg_min
    arg_max array_agg string_agg listagg grouping row_number rank dense_rank percent_rank cume_dist
    ntile lag lead first_value last_value nth_value""",
    # Conditions and casts
    """coalesce nullif ifnull nvl nvl2 isnull if iff greatest least zeroifnull nullifzero equal_null
    cast try_cast safe_cast double to_char to_varchar to_number to_decimal try_to_number
    try_to_decimal try_to_double typeof num_nulls num_nonnulls""",
    # Numbers
    """abs sign round trunc truncate floor ceil ceiling mod div div0 safe_divide try_divide pow
    power sqrt exp ln log log2 log10 pi sin cos tan asin acos atan atan2 radians degrees isnan
    is_nan isinf is_inf isfinite""",
    # Text
    """length len char_length character_length octet_length lower upper initcap trim ltrim rtrim
    btrim lpad rpad left right substr substring replace translate reverse concat concat_ws split
    split_part string_split string_to_array position strpos instr charindex contains starts_with
    ends_with startswith endswith ascii chr md5 collate levenshtein regexp_like regexp_matches
    regexp_full_match regexp_contains regexp_replace regexp_extract regexp_substr regexp_count
    rlike regexp_match sha256 sha2 format printf""",
    # Dates and times
    """now current_date current_timestamp current_datetime date time datetime timestamp extract
    date_part datepart date_trunc datetime_trunc timestamp_trunc date_add dateadd date_sub date_diff
    datediff datetime_add datetime_sub datetime_diff timestamp_add timestampadd timestamp_sub
    timestamp_diff timestampdiff add_months months_between last_day age year quarter month week day
    dayofweek dayofmonth dayofyear isodow weekday hour minute second epoch unix_seconds
    unix_timestamp from_unixtime make_date to_date try_to_date to_timestamp try_to_timestamp
    strftime strptime try_strptime date_format format_date format_timestamp parse_date
    parse_timestamp convert_timezone timezone today dayname monthname make_interval time_bucket
    epoch_ms generate_series generate_date_array""",
    # Arrays, structs and JSON
    """array array_construct array_length array_size array_contains array_to_string cardinality size
    list_contains element_at offset safe_offset unnest explode flatten struct row get get_path
    json_valid json_type json_typeof jsonb_typeof json_value json_query json_extract
    json_extract_string json_extract_scalar json_extract_path_text jsonb_extract_path_text
    json_array_length jsonb_array_length get_json_object parse_json try_parse_json to_json
    to_json_string to_jsonb try_variant_get variant_get""",
)

BEFORE_BRACKETS = _words(
    """select distinct from join lateral on using where by sets rollup cube having qualify union
    intersect except all any some values as and or not in exists between like ilike case when then
    else over filter group interval zone""",
    # Types with a size
    "decimal numeric number varchar char character varying string timestamp_ntz timestamptz",
)
"""The other words that a bracket may follow."""

SYNTAX = _words(
    """Select Union Intersect Except Subquery With CTE From Join Lateral Table TableAlias Values
    Where Group GroupingSets Rollup Cube Having Qualify Order Ordered Limit Offset Distinct Alias
    Column Identifier Star Var Literal RawString ByteString Boolean Null Paren Tuple Bracket Slice
    DataType DataTypeParam Interval IntervalSpan AtTimeZone WeekStart Window WindowSpec Filter
    WithinGroup IgnoreNulls RespectNulls Not Neg Add Sub Mul Div IntDiv Mod DPipe BitwiseAnd
    BitwiseOr EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ PropertyEQ Kwarg Is In Between Like ILike
    SimilarTo Escape Any All JSONPath JSONPathRoot JSONPathKey JSONPathSubscript Fetch
    LimitOptions"""
)
"""sqlglot's names for what is not a function."""
