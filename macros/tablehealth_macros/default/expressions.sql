{# Pieces of SQL. A warehouse's folder replaces the ones that it spells differently. #}

{% macro any_null(columns) %}
  ({{ columns | join(" is null or ") }} is null)
{% endmacro %}

{% macro all_null(columns) %}
  ({{ columns | join(" is null and ") }} is null)
{% endmacro %}

{% macro none_null(columns) %}
  ({{ columns | join(" is not null and ") }} is not null)
{% endmacro %}

{# NULL exactly when a part of the key is. COUNT of a bare column can come from statistics. #}
{% macro key_marker(columns) %}
  {{ columns[0] if columns | length == 1 else "case when " ~ none_null(columns) ~ " then 1 end" }}
{% endmacro %}

{% macro key_where(condition, columns) %}
  case when {{ condition }} then {{ compound_key(columns) }} end
{% endmacro %}

{# One value for DISTINCT, NULL when the column is. #}
{% macro single_key(column) %}
  {{ column }}
{% endmacro %}

{% macro keys_match(parent_key, child_key, parent_column, child_column) %}
  {{ parent_key }} = {{ child_key }}
{% endmacro %}

{# One value for DISTINCT, in which NULL parts are equal. #}
{% macro compound_key(columns) %}
  ({{ columns | join(", ") }})
{% endmacro %}

{% macro is_none_of(value, values) %}
  {{ value }} not in ({{ values | join(", ") }})
{% endmacro %}

{% macro as_text(value) %}
  cast({{ value }} as text)
{% endmacro %}

{# True when the pattern is found anywhere in the text. #}
{% macro matches(text, pattern) %}
  regexp_like({{ text }}, {{ pattern }})
{% endmacro %}

{# True for NaN and the infinities. Empty where the column's type has none. #}
{% macro not_finite(column) %}
  {% if column.kind == "float" %}{{ column }} in ('NaN', 'Infinity', '-Infinity'){% endif %}
{% endmacro %}

{# A date or a timestamp without a zone is taken as UTC. #}
{% macro unix_seconds_of(column) %}
  date_part('epoch', {{ column }})
{% endmacro %}
