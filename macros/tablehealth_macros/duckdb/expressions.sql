{# The operator `~` would have to match the whole text. #}
{% macro matches(text, pattern) %}
  regexp_matches({{ text }}, {{ pattern }})
{% endmacro %}

{# A short NOT IN tries every value on every row. AND stops at the one that is equal. #}
{% macro is_none_of(value, values) %}
  {% if values | length <= 8 %}
    ({{ value }} <> {{ values | join(" and " ~ value ~ " <> ") }})
  {% else %}
    {{ value }} not in ({{ values | join(", ") }})
  {% endif %}
{% endmacro %}

{% macro not_finite(column) %}
  {% if column.kind in ("float", "date", "timestamp", "instant") %}not isfinite({{ column }}){% endif %}
{% endmacro %}
