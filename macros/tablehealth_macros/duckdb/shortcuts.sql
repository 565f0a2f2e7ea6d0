{# A hash table of millions of keys misses the cache on every row. A bitmap or a sort doesn't. #}
{% macro shortcut_distinct(table, selected, filtered, columns, whole) %}
  {% set known = columns | map(attribute="name") | select("in", table.statistics) | list %}
  {% if known | length == columns | length %}
    {% set first = table.statistics[known[0]] %}
    {% set keys = namespace(most=1) %}
    {% for name in known %}{% set keys.most = keys.most * table.statistics[name].distinct %}{% endfor %}
    {% set integer = columns | length == 1 and is_signed_integer(columns[0]) and first.low is not none %}
    {% if integer and first.high - first.low < [32 * table.estimated_rows, 500000000] | min %}
      {{ distinct_by_bitmap(columns[0], first, selected) }}
    {% elif keys.most * 4 > table.estimated_rows %}
      {{ distinct_by_sorting(columns, none_null(columns) if whole else "not " ~ all_null(columns), selected) }}
    {% endif %}
  {% endif %}
{% endmacro %}

{# A key outside the bounds is an error, and so never goes uncounted. Exact bounds would be cells' values. #}
{% macro distinct_by_bitmap(column, bounds, selected) %}
select count(*) as th_rows, count({{ column }}) as th_present, coalesce(bit_count(bitstring_agg(
  cast({{ column }} as bigint),
  cast('{{ bounds.low // 1000000 * 1000000 }}' as bigint), cast('{{ bounds.high // 1000000 * 1000000 + 999999 }}' as bigint)
)), 0) as th_distinct
from {{ this }} where {{ selected }}
{% endmacro %}

{# Equal keys have equal hashes, so only the rows whose hash repeats need to be compared. #}
{% macro distinct_by_sorting(columns, present, selected) %}
{% set hash = "hash(" ~ columns | join(", ") ~ ")" %}
{% set key = columns[0] if columns | length == 1 else compound_key(columns) %}
with th_sorted as (
  select th_hash, lag(th_hash) over (order by th_hash) as th_before
  from (select {{ hash }} as th_hash from {{ this }} where {{ selected }} and {{ present }})
)
select count(*) as th_rows, {{ count_if(present) }} as th_present, th_present - (
  select count(*) - count(distinct {{ key }}) from {{ this }}
  where {{ selected }} and {{ present }} and {{ hash }} in (select th_hash from th_sorted where th_hash = th_before)
) as th_distinct
from {{ this }} where {{ selected }}
having {{ has_no_collation() if "text" in columns | map(attribute="kind") else "true" }}
{% endmacro %}

{# Where values repeat a lot, each is matched once. #}
{% macro shortcut_regex(table, selected, filtered, column, pattern, by_line) %}
{% set known = table.statistics.get(column.name) %}
{% if known and column.kind == "text" and known.distinct <= [table.estimated_rows // 20, 300000] | min %}
select coalesce(sum(th_copies), 0) as th_rows,
  coalesce(sum(case when th_value is not null then th_copies end), 0) as th_present,
  coalesce(sum(case when not {{ matches(as_text("th_value"), literal(pattern)) }} then th_copies end), 0) as th_failing
from (select {{ column }} as th_value, count(*) as th_copies from {{ this }} where {{ selected }} group by 1)
having {{ has_no_collation() }}
{% endif %}
{% endmacro %}

{# An inner join on close integers is a look-up in an array, which an anti-join never is. #}
{% macro shortcut_relationships(table, selected, filtered, columns, parent, parent_columns, parents_selected) %}
{% if columns | length == 1 and is_signed_integer(columns[0]) and is_signed_integer(parent_columns[0]) %}
with th_parent as (select distinct {{ as_keys(parent_columns) }} from {{ parent }} where {{ parents_selected }})
select count(*) as th_rows, count({{ columns[0] }}) as th_present, th_present - (
  select count(*) from (select {{ as_keys(columns) }} from {{ this }} where {{ selected }}) as th_child
  join th_parent using (th_key1)
) as th_failing
from {{ this }} where {{ selected }}
{% endif %}
{% endmacro %}

{% macro is_signed_integer(column) %}
  {{ "yes" if column.type in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT") else "" }}
{% endmacro %}

{# Under a collation, equal texts may differ in their hash and in what they match. #}
{% macro has_no_collation() %}
current_setting('default_collation') = '' and exists (
  select 1 from duckdb_tables()
  where database_name = {{ literal(this.database) }} and schema_name = {{ literal(this.schema) }}
    and table_name = {{ literal(this.name) }} and sql not ilike '% collate %'
)
{% endmacro %}
