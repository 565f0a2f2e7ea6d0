{# What each built-in check asks for. A column prints as its quoted name. #}

{% macro check_not_null(columns) %}
  {{ metric("complete", count_of(key_marker(columns))) }}
{% endmacro %}

{% macro check_unique(columns) %}
  {% if columns | length == 1 %}
    {{ metric("present", count_of(columns[0])) }}
    {{ metric("distinct", count_of(single_key(columns[0]), distinct=true)) }}
  {% else %}
    {% set present = "not " ~ all_null(columns) %}
    {{ metric("present", count_if(present)) }}
    {{ metric("distinct", count_of(key_where(present, columns), distinct=true)) }}
  {% endif %}
{% endmacro %}

{% macro check_primary_key(columns) %}
  {% set key = single_key(columns[0]) if columns | length == 1 else key_where(none_null(columns), columns) %}
  {{ metric("distinct", count_of(key, distinct=true)) }}
{% endmacro %}

{% macro check_accepted_values(column, values) %}
  {# As text, because an enum would refuse a listed value that it doesn't have. #}
  {% set value = as_text(column) if column.kind == "enum" else column %}
  {{ fails_when(is_none_of(value, values)) }}
  {{ metric("present", count_of(column)) }}
{% endmacro %}

{% macro check_range(column, low, high) %}
  {% if low and high %}
    {# Wherever a warehouse sorts NaN, it is not between two numbers. #}
    {{ fails_when("not (" ~ column ~ " between " ~ low ~ " and " ~ high ~ ")") }}
  {% else %}
    {{ fails_when(column ~ " < " ~ low if low else column ~ " > " ~ high) }}
    {% set endless = not_finite(column) %}
    {{ fails_when(endless) if endless else "" }}
  {% endif %}
  {{ metric("present", count_of(column)) }}
{% endmacro %}

{% macro check_regex(column, pattern) %}
  {{ fails_when("not " ~ matches(as_text(column), literal(pattern))) }}
  {{ metric("present", count_of(column)) }}
{% endmacro %}

{% macro check_relationships(columns, selected, parent, parent_columns, parents_selected) %}
  {% set unmatched = without_parent(columns, selected, parent, parent_columns, parents_selected) %}
  {# COUNT leaves out the NULL keys. Filtering them first leads DuckDB to hash the larger table. #}
  {{ metric_over(unmatched, "failing", count_of(key_marker(key_names(columns).split()))) }}
  {{ metric("present", count_of(key_marker(columns))) }}
{% endmacro %}

{% macro check_expression(condition, nulls) %}
  {{ fails_when("not " ~ condition if nulls == "pass" else "not coalesce(" ~ condition ~ ", false)") }}
{% endmacro %}

{% macro check_row_count() %}
  {{ metric("rows", count_of()) }}
{% endmacro %}

{% macro check_metric(name, aggregate) %}
  {{ metric(name, aggregate) }}
{% endmacro %}

{% macro check_newest(column, horizon) %}
  {{ metric("newest", "max(case when " ~ column ~ " <= " ~ horizon ~ " then " ~ column ~ " end)") }}
  {{ metric("beyond", count_if(column ~ " > " ~ horizon)) }}
{% endmacro %}

{# A monitor's aggregate. For `null_rate` it is divided by the number of rows afterwards. #}
{% macro monitored(metric, column) %}
  {% if metric == "volume" %}
    count(*)
  {% elif metric == "null_rate" %}
    count(*) - count({{ key_marker([column]) }})
  {% elif metric == "distinct_count" %}
    count(distinct {{ single_key(column) }})
  {% else %}
    {{ "avg" if metric == "mean" else metric }}({{ column }})
  {% endif %}
{% endmacro %}
