<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ name }}</id>
  <title>Alerts{{ ": " ~ one_line(profiles|join(", "), 100) if profiles else "" }}</title>
  <updated>{{ updated.isoformat() }}</updated>
  <author><name>filter-service</name></author>
  <link rel="self" href="{{ links.to('feed') }}"/>
  <link rel="alternate" href="{{ links.base }}/"/>
  {% if older %}
  <link rel="next" href="{{ links.to('feed') }}?before={{ older }}"/>
  {% endif %}
  {% for number, notice in notices.items() %}
  <entry>
    <id>{{ name }}:notice:{{ number }}</id>
    <title>{{ one_line(notice.subject) }}</title>
    <updated>{{ notice.created.isoformat() }}</updated>
    <content>{{ one_line(notice.text, 2000) }}</content>
  </entry>
  {% endfor %}
  {% for story in stories %}
  {% set vote_link = links.to("vote", story.alert.id) %}
  <entry>
    <id>{{ name }}:story:{{ story.story.number }}</id>
    <title>{{ story.title }}</title>
    <updated>{{ story.lead.created.isoformat() }}</updated>
    <link href="{{ story.url or vote_link }}"/>
    {% if story.publisher %}
    <author><name>{{ story.publisher }}</name></author>
    {% endif %}
    {% for profile in story.profiles %}
    <category term="{{ one_line(profile) }}"/>
    {% endfor %}
    <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">
      <p>{% for piece, matched in story.excerpt %}{% if matched %}<b>{{ piece }}</b>{% else %}{{ piece }}{% endif %}{% endfor %}</p>
      <p>Matches {{ one_line(story.profiles|join(", "), 2000) }}. <a href="{{ vote_link }}?vote=up">More like this</a> · <a href="{{ vote_link }}?vote=down">Less like this</a></p>
    </div></content>
  </entry>
  {% endfor %}
</feed>
